"""The views, in one module for each job. To add one, list its blueprint here."""

from . import (
    actions,
    archive,
    changes,
    fields,
    hosts,
    items,
    logs,
    new_crawl,
    overview,
    problems,
    progress,
    queue,
    runs,
)

# In the order of a crawl's tabs.
BLUEPRINTS = (
    overview.views,
    new_crawl.views,
    actions.views,
    progress.views,
    problems.views,
    items.views,
    fields.views,
    changes.views,
    queue.views,
    hosts.views,
    archive.views,
    logs.views,
    runs.views,
)
