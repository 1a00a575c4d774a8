"""Digests of functions and of all that they use, by which a disk cache knows its age."""
