"""What waits in a run, made ready for a person: its requests by URL pattern, and its hosts."""
