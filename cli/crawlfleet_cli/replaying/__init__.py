"""`crawlfleet replay`: runs the project's present code over a run's archive.

A replay is a local run in a sandbox, with a temporary Redis and store, whose downloads the archive answers.
"""
