"""Tensors, their types, and the engine that traces a function and replays it on blocks."""
