"""Short names for contents. Saved states and the cache folder hold them, so they never change."""

from __future__ import annotations


def of(data: bytes | memoryview, length: int = 16) -> str:
    """Return the first hexadecimal digits of the SHA-256.

    >>> of(b"", 8)
    'e3b0c442'
    """
    import hashlib  # It loads OpenSSL, which a plain pass does not need.

    return hashlib.sha256(data).hexdigest()[:length]
