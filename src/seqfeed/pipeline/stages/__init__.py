"""The stages, one family to a file."""
