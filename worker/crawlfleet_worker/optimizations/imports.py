"""Keeps Scrapy from importing what the crawl does not use."""

from scrapy.settings import Settings


def leave_out_unused(settings: Settings) -> None:
    # Scrapy would import a web server only to find it turned off, which is a seventh of a worker's start.
    if not settings.getbool("REMOTE_CONTROL_ENABLED"):
        settings["EXTENSIONS_BASE"].pop("scrapy.extensions.remote_control.RemoteControl", None)
