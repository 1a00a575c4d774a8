"""TFRecord files: finding, framing, compression, the index and recovery."""
