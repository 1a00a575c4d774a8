"""TensorFlow's CSV: where records end, and the fields of one."""

from __future__ import annotations

import re

from seqfeed.tf.errors import InvalidArgumentError

_QUOTED = rb'"(?:[^"]|"")*+"'


class CsvSyntax:
    r"""Only a quote that begins a field can hide a delimiter or a line end.

    >>> CsvSyntax(b",", True).records(b'a,"b\n"\nc')
    ([b'a,"b\n"'], b'c')
    """

    def __init__(self, delimiter: bytes, quotes: bool) -> None:
        self.delimiter, self.quotes, gap = delimiter, quotes, re.escape(delimiter)
        field = (rb'(?:%b|(?!"))' % _QUOTED if quotes else b"") + rb"[^\r\n%b]*+" % gap
        # A last CR may yet be half a CRLF.
        self._record = re.compile(rb"(%b(?:%b%b)*+)(?:\r\n|\n|\r(?=.))" % (field, gap, field), re.S)
        self._field = re.compile(rb'[\r\n]*+(?:(%b)|([^"\r\n%b]*))(%b|\Z)' % (_QUOTED, gap, gap))
        self._unusual = re.compile(rb'["\r\n]' if quotes else rb"[\r\n]").search

    def records(self, text: bytes) -> tuple[list[bytes], bytes]:
        """Return the whole records at the start of a text, without line ends, and the rest."""
        found, at = [], 0
        while match := self._record.match(text, at):
            found.append(match[1])
            at = match.end()
        return found, text[at:]

    def fields(self, record: bytes) -> list[bytes]:
        if not self._unusual(record):
            return record.split(self.delimiter) if record else []
        found, at = [], 0
        while self.quotes and (match := self._field.match(record, at)):
            found.append(match[1][1:-1].replace(b'""', b'"') if match[1] else match[2])
            if not match[3]:
                return found
            at = match.end()
        raise InvalidArgumentError(f"a quote or line break is out of place in {record[:100]!r}")
