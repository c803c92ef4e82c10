"""A Scrapy project for a shop that renames the class of its prices."""

from .fleets import write_files

SPIDER = """
    import scrapy

    class Shop(scrapy.Spider):
        name = "shop"

        async def start(self):
            yield scrapy.Request(self.url)

        def parse(self, response):
            yield from response.follow_all(css="a", callback=self.product)

        def product(self, response):
            yield {"name": response.css("title::text").get(), "price": response.css("SELECTOR::text").get()}
"""
SETTINGS = """
    SPIDER_MODULES = ["shop.spiders"]
    FLEET_ARCHIVE = True
    FLEET_ITEM_KEY = ["name"]
    FLEET_MAX_DROP = 0.2
"""


def write_project(folder, selector, settings=""):
    files = {
        "scrapy.cfg": "[settings]\ndefault = shop.settings",
        "shop/__init__.py": "",
        "shop/settings.py": f"{SETTINGS}    {settings}",
        "shop/spiders.py": SPIDER.replace("SELECTOR", selector),
    }
    write_files(folder, files)
