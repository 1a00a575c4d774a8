"""Eager and symbolic tensors, their columns, and how an operation on them is recorded."""
