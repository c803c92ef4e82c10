"""How one run's items and fields differ from another's."""
