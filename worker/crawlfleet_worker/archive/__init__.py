"""FLEET_ARCHIVE: keeps every download as WARC."""
