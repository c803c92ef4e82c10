"""Scrapy's feed machinery, driven by hand."""

import logging
from logging.handlers import BufferingHandler
from typing import IO, Any, Self
from xml.etree import ElementTree

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.extensions import feedexport
from scrapy.extensions.feedexport import FeedExporter, FeedSlot
from scrapy.extensions.postprocessing import PostProcessingManager
from scrapy.settings import Settings

from ..runtime.errors import FatalError, describe

_EXTENSION = "scrapy.extensions.feedexport.FeedExporter"


class FleetFeedExporter(FeedExporter):
    """Stands in Scrapy's place among the extensions. It hears no signal, and only holds the feeds."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        try:
            return cls(crawler)
        except Exception:
            raise NotConfigured from None  # `exporter_of` gives the cause, once the run can be told.


def replace_exporter(settings: Settings) -> None:
    """The user's own `None` in `EXTENSIONS` means no feeds at all."""
    settings["EXTENSIONS_BASE"].set(_EXTENSION, None, "cmdline")
    if not _is_switched_off(settings):
        for key in {_EXTENSION, FeedExporter} & set(settings["EXTENSIONS"]):
            settings["EXTENSIONS"].delete(key, "cmdline")
        settings["EXTENSIONS_BASE"].set(f"{__name__}.{FleetFeedExporter.__name__}", 0, "cmdline")


def _is_switched_off(settings: Settings) -> bool:
    return any(
        key in (_EXTENSION, FeedExporter) and order is None for key, order in settings["EXTENSIONS"].items()
    )


def exporter_of(crawler: Crawler) -> FeedExporter | None:
    """It has the feeds, checked and with their defaults."""
    settings = crawler.settings
    if not (settings["FEEDS"] or settings["FEED_URI"]):
        return None
    assert crawler.extensions
    exporters = [one for one in crawler.extensions.middlewares if isinstance(one, FeedExporter)]
    for extension in exporters:
        if not isinstance(extension, FleetFeedExporter):
            raise FatalError(
                "InvalidSettings",
                f"the extension {type(extension).__name__} would write FEEDS on every worker. Take it out "
                "of EXTENSIONS, and use FEED_EXPORTERS, FEED_STORAGES or a feed's item_filter.",
            )
    if exporters or _is_switched_off(settings):
        return next(iter(exporters), None)
    complaints = BufferingHandler(100)  # Scrapy logs what is wrong with a feed, and crawls without any.
    complaints.setLevel(logging.ERROR)
    feedexport.logger.addHandler(complaints)
    try:
        return FeedExporter(crawler)
    except NotConfigured:
        cause = "; ".join(record.getMessage() for record in complaints.buffer)
        raise FatalError("InvalidSettings", f"FEEDS: {cause}") from None
    except Exception as error:
        raise FatalError("InvalidSettings", f"FEEDS: {describe(error)}") from None
    finally:
        feedexport.logger.removeHandler(complaints)


def fill_in(template: str, parameters: dict[str, Any]) -> str:
    apply = getattr(feedexport, "apply_uri_params", str.__mod__)
    return apply(template, parameters)


def new_slot(exporter: FeedExporter, template: str, uri: str, batch_id: int) -> FeedSlot:
    assert exporter.crawler.spider
    return exporter._start_new_batch(
        batch_id, uri, exporter.feeds[template], exporter.crawler.spider, template
    )


def export_whole(slot: FeedSlot, item: Any, *, must_parse: bool) -> None:
    """Writes all of the item or none. Scrapy's XML exporter would leave the elements open that it began."""
    from scrapy.exporters import XmlItemExporter  # It imports pydantic, which most crawls do without.

    assert slot.exporter
    if not isinstance(slot.exporter, XmlItemExporter):
        slot.exporter.export_item(item)
        return
    generator: Any = slot.exporter.xg
    pieces: list[str] = []
    write, generator._write = generator._write, pieces.append
    try:
        slot.exporter.export_item(item)
    finally:
        generator._write = write
    if must_parse:  # The exporter takes any text as the name of an element.
        ElementTree.fromstring("".join(pieces))
    write("".join(pieces))


def finished_file(slot: FeedSlot) -> IO[bytes]:
    """The file that the slot's storage opened, with all written to it."""
    slot.start_exporting()
    slot.finish_exporting()
    assert slot.file
    if isinstance(slot.file, PostProcessingManager):
        slot.file.close()
        return slot.file.file
    return slot.file
