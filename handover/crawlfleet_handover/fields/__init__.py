"""A run's field summary, and the gates that judge it."""
