"""`make chaos`: faults strike a crawl at seeded points, and its outputs must still equal the site's ledger.

There are three settings, each a module with a `crawl` function that returns an `Outcome`:

fleet    worker processes with a store, a spilling queue, an archive and a table. Its faults are aimed.
command  `crawlfleet run -o`, with full disks and Ctrl-C
cluster  a project's Crawls, with everything that `fleet` has, a run queue and two operators
"""
