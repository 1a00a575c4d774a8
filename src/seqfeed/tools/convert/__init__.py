"""Conversion among TFRecord, Parquet, JSON Lines and CSV."""
