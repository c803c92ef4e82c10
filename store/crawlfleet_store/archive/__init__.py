"""A run's archive: its responses as WARC, and their index."""
