"""The middlewares of the plugins that skip what earlier runs have fetched."""

DELTAFETCH = "scrapy_deltafetch.middleware.DeltaFetch"
CRAWL_ONCE = "scrapy_crawl_once.middlewares.CrawlOnceMiddleware"

RESET_SETTINGS = {DELTAFETCH: "DELTAFETCH_RESET", CRAWL_ONCE: "CRAWL_ONCE_RESET"}
