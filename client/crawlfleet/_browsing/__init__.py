"""A screenful at a time of what a run has stored, and its items as a file."""
