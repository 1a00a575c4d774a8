"""Limits that turn hostile or mistaken input into a quick `LimitError`.

Each is far above real use. To change one, assign to it: `seqfeed.limits.record_bytes = 2**31`.
"""

#: The longest record or line.
record_bytes: int = 512 << 20

#: The most memory that one column of one padded batch may take.
padded_bytes: int = 2 << 30

#: The most pixels of one image.
image_pixels: int = 1 << 27

#: The most memory that one column of one element may take once its bytes are decoded.
decoded_bytes: int = 2 << 30

#: The deepest nesting of dicts, tuples and lists in an element.
nesting: int = 32

#: The most distinct feature names from which a schema is inferred.
inferred_features: int = 100_000

#: The most shards of one write.
shards: int = 65_536
