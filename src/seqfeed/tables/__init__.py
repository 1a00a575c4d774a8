"""CSV, TSV, JSON Lines, Parquet and Arrow. Only `options` and `reading` load without pyarrow."""
