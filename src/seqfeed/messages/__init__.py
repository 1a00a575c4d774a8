"""Example and SequenceExample: schemas, inference, decoding and encoding."""
