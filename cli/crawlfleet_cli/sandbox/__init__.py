"""Runs a project's code where it can do no harm, for `crawlfleet verify` and `crawlfleet replay`.

The command makes a sandbox with `plan` and `workspace`. The other modules run in its Scrapy processes.
"""
