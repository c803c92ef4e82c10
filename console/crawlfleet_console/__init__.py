"""The web console that `crawlfleet ui` serves."""
