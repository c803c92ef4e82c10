"""Workers that share a disk store their media files side by side."""

# Another worker makes each folder just after this one has looked for it.
RACING_SPIDER = """
    import pathlib, scrapy

    def exists(path, real=pathlib.Path.exists):
        if path.name in ("media", "full") and not real(path):
            path.mkdir(parents=True)
            return False
        return real(path)

    pathlib.Path.exists = exists

    class Test(scrapy.Spider):
        name, start_urls = "test", ["data:,"]
        def parse(self, response):
            yield {"file_urls": ["data:,tea"]}
"""


def test_a_folder_that_another_worker_makes_meanwhile_costs_no_file(start_fleet, tmp_path):
    settings = {
        "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
        "FILES_STORE": str(tmp_path / "media"),
    }
    (item,) = start_fleet(code=RACING_SPIDER, settings=settings).finish().items
    assert [(tmp_path / "media" / file["path"]).read_text() for file in item["files"]] == ["tea"]
