"""Moves a run from Redis to the store, reads it from both, and judges its fields. No name here is public."""
