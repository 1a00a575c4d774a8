"""CSV, TSV, JSON Lines, Parquet and Arrow. Only `options` and `read_table` load without pyarrow."""
