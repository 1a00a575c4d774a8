"""Tracing a function once, and replaying it on blocks."""
