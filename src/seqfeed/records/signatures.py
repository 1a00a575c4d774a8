"""What a file is that was taken for a TFRecord file, by its first bytes."""

from __future__ import annotations

from seqfeed.errors import DamageError
from seqfeed.storage import compression, suffixes
from seqfeed.wording import either

ARRAY_RECORD = bytes.fromhex("83af70d10d884a3f")
HEAD_BYTES = 512

TEXT, _PARQUET = "text", "Parquet"
_SIGNATURES = {
    b"version https://git-lfs": "a Git LFS pointer (run `git lfs pull` to get the real file)",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard (unpack it first)",
    b"BZh": "compressed with bzip2 (unpack it first)",
    b"\xfd7zXZ": "compressed with xz (unpack it first)",
    b"\x04\x22\x4d\x18": "compressed with LZ4 (unpack it first)",
    b"\xff\x06\0\0sNaPpY": "compressed with Snappy (unpack it first)",
    b"\x1f\x8b\x08": "compressed with gzip once more than was expected",
    b"PK\x03\x04": "a zip archive (unpack it first)",
    b"7z\xbc\xaf\x27\x1c": "a 7-Zip archive (unpack it first)",
    b"PAR1": _PARQUET,
    b"ARROW1": "Arrow IPC or Feather (open it with pyarrow and use from_arrow)",
    b"\xff\xff\xff\xff": "an Arrow IPC stream (open it with pyarrow and use from_arrow)",
    b"ORC": "ORC (open it with pyarrow and use from_arrow)",
    ARRAY_RECORD: "ArrayRecord (use read or convert; a URL must end in .array_record)",
    b"Obj\x01": "Avro, which seqfeed does not read",
    b"SEQ\x06": "a Hadoop SequenceFile, which seqfeed does not read",
    b"\x89HDF\r\n": "HDF5, which seqfeed does not read",
    b"SQLite format 3": "an SQLite database, which seqfeed does not read",
    b"\x93NUMPY": "a NumPy array (load it and use from_slices)",
    b"<!DOCTYPE html": "a web page (check the URL and the login)",
    b"<!doctype html": "a web page (check the URL and the login)",
    b"\xff\xfe": TEXT,
}
# These have no signature, at least as Hadoop writes them.
_BY_SUFFIX = {"snappy": "Snappy", "lz4": "LZ4", "lzo": "LZO", "br": "Brotli"}


class OtherFormat(DamageError):
    """A file is in a format that is not TFRecord. This is never skipped."""

    what: str
    is_text: bool

    @staticmethod
    def of(what: str, path: str | None = None, is_table: bool = False) -> OtherFormat:
        if (is_text := what == TEXT) or is_table or what == _PARQUET:
            python = "use read_lines or read_table" if is_text else "use read_table"
            what += f" ({either(python, 'describe, head, cat and convert read tables')})"
        error = OtherFormat(f"this is not a TFRecord file: it is {what}", path=path)
        error.what, error.is_text = what, is_text
        return error


def other_format(head: bytes, path: str) -> str | None:
    """Return what a file is, or None if it may be a damaged TFRecord file."""
    if compression.begins_a_record(head):
        return None
    if head[257:262] == b"ustar":
        return "a tar archive (unpack it first)"
    if len(head) >= 12 and head[4:8] == bytes(4) and head[:3] != compression.GZIP_MAGIC:
        return None
    for signature, what in _SIGNATURES.items():
        # An Arrow stream begins as an erased block does, but goes on with a small length.
        if head.startswith(signature) and not head.startswith(b"\xff" * 8):
            return what
    kind, packing = suffixes.of(path)
    if codec := _BY_SUFFIX.get(packing) or _BY_SUFFIX.get(kind or ""):
        return f"compressed with {codec} (unpack it first)"
    is_text = len(head) >= 4 and all(32 <= byte < 255 or byte in b"\t\r\n" for byte in head[:256])
    return TEXT if is_text else None
