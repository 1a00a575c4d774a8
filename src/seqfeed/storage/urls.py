"""URLs and storage options, and how to speak of them without their secrets."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

_LOGIN = re.compile(r"(?<=://)[^/@\s:]*:([^/\s]*)@|(?<=://)([^/@\s:]+)@")
_QUERY = re.compile(r"(https?://[^?\s'\"]*)\?((?:(?!::)[^\s'\"])*)")
_SECRET_NAME = re.compile(r"key|secret|token|pass|credential|auth|sas|connection|cookie", re.I)
_SHORTEST_SECRET = 4  # Replacing a shorter text would garble a message and hide nothing.


def is_url(path: str) -> bool:
    return re.match(r"[A-Za-z][\w+.-]*(://|::)", path) is not None and "://" in path


def without_logins(text: str) -> str:
    """Leave out each `user:password@`, and an HTTP URL's `token@`.

    A lone name before the @ is kept elsewhere: it is a user, a container or part of a file name.
    """
    return _LOGIN.sub(lambda login: "" if _secret_of(login) is not None else login[0], text)


def _secret_of(login: re.Match[str]) -> str | None:
    on_the_web = login.string[: login.start()].endswith(("http://", "https://"))
    return login[2] if login[2] and on_the_web else login[1]


def shown(name: str) -> str:
    """Return a name without the logins and signatures in it. A local path stays as it is.

    >>> shown("sftp://ann:hunter2@host/a"), shown("https://host/a.tfrecord?signature=f00d")
    ('sftp://host/a', 'https://host/a.tfrecord')
    """
    return _QUERY.sub(r"\1", without_logins(name)) if is_url(name) else name


def secrets_in(options: Any, secret: bool = False) -> Iterator[str]:
    """Yield the texts in storage options, or in a URL, that no message may repeat."""
    if isinstance(options, Mapping):
        for name, value in options.items():
            yield from secrets_in(value, secret or bool(_SECRET_NAME.search(str(name))))
    elif isinstance(options, list | tuple):
        for value in options:
            yield from secrets_in(value, secret)
    elif isinstance(options, str):
        found = [options] * secret + [_secret_of(login) for login in _LOGIN.finditer(options)]
        for query in _QUERY.finditer(options):
            found += [pair.partition("=")[2] for pair in query[2].split("&")]
        for text in filter(None, found):
            yield from (each for each in {text, unquote(text)} if len(each) >= _SHORTEST_SECRET)


def scrubbed(message: str, *sources: Any) -> str:
    """Return another library's message without the secrets of these options and URLs.

    >>> scrubbed("hunter2 was refused by https://h/a?sig=1", {"password": "hunter2"})
    '*** was refused by https://h/a'
    """
    message = _QUERY.sub(r"\1", without_logins(message))
    for secret in sorted(secrets_in(sources), key=len, reverse=True):
        message = message.replace(secret, "***")
    return message
