"""Signals of our own, sent through the crawler as Scrapy's are."""

# With `request` and `response`: the host has answered with a block page.
blocked = object()

# With `failure`: the spider's `start()` has raised.
start_failed = object()

# With `key` and `message`: `FleetContext.warn`, for the built-in spider, which is no feature.
warned = object()

# This process is to hand back its work and end.
quit_requested = object()
