"""Tracing a user's function, and replaying what it did on blocks."""
