"""Reading and writing: the functions that start and end a pipeline."""
