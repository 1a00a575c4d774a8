"""What the errors of the stores' clients mean: whether to try again, and when."""

from __future__ import annotations

import errno
import time
from contextlib import suppress
from typing import Any

FINAL = {
    FileNotFoundError: errno.ENOENT,
    PermissionError: errno.EACCES,
    FileExistsError: errno.EEXIST,
    IsADirectoryError: errno.EISDIR,
    NotADirectoryError: errno.ENOTDIR,
    NotImplementedError: errno.ENOTSUP,
}
_STATUSES = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}
_BUSY = (408, 425, 429, 499)
_NO_LOGIN = {"NoCredentialsError", "PartialCredentialsError"}  # S3
_NO_LOGIN |= {"DefaultCredentialsError", "ClientAuthenticationError"}  # GCS and Azure


def underlying(error: Exception) -> Exception:
    """The HTTP filesystem reports every failure as a missing file, caused by the real one."""
    cause = error.__cause__
    if isinstance(error, FileNotFoundError) and isinstance(cause, Exception):
        is_web = type(cause).__module__.startswith("aiohttp") or isinstance(cause, TimeoutError)
        return cause if is_web else error
    return error


def status_of(error: Exception) -> int | None:
    """Return the HTTP status, under the name that aiohttp, Azure, gcsfs or the Hub gives it."""
    for holder in error, getattr(error, "response", None):
        for name in "status", "status_code", "code":
            if isinstance(status := getattr(holder, name, None), int):
                return status if 400 <= status < 600 else None
    return None


def final_code(error: Exception) -> int | None:
    """Return the errno of a failure that trying again cannot mend, and None for others."""
    if code := next((code for kind, code in FINAL.items() if isinstance(error, kind)), None):
        return code
    if status := status_of(error):
        return None if status >= 500 or status in _BUSY else _STATUSES.get(status, errno.EINVAL)
    # gcsfs has no class for a 403, and raises ValueError for a request that is refused as invalid.
    forbidden = type(error) is OSError and str(error).startswith("Forbidden")
    if forbidden or type(error).__name__ in _NO_LOGIN:
        return errno.EACCES
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EROFS):
        return error.errno
    return errno.EINVAL if type(error) in (ValueError, TypeError) else None


def retry_after(error: Exception) -> float:
    """Return for how many seconds the server has asked to be left alone."""
    from email.utils import parsedate_to_datetime

    response: Any = getattr(error, "response", error)
    asked = str((getattr(response, "headers", None) or {}).get("Retry-After", "")).strip()
    with suppress(ValueError):
        if asked.isdecimal():
            return float(asked)
        return max(0, parsedate_to_datetime(asked).timestamp() - time.time())
    return 0
