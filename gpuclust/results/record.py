"""The record by which a command knows its own files again, wherever they have been copied.

It is one line near the end of the file that holds it: an HTML comment, which in a model is the
zip file's comment. It has the command, the SHA-256 of each table, and that of the holder itself.
It has no path and no time, so equal results stay equal files.
"""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ..files import Writer
from .names import MODEL, OUTPUTS, REPORT, record_holders

TAIL_BYTES = 4096
CHUNK_BYTES = 1 << 20
_BLANK = b"0" * 64  # stands in for the holder's digest while that is taken
_RECORD = re.compile(rb"<!-- gpuclust (?P<command>\w+) (?P<tables>\{.*\}) (?P<own>\w{64}) -->\n")


class Record(NamedTuple):
    """`tables` has digests by file name. `own` is the holder's, which starts at `own_offset`."""

    command: str
    tables: dict[str, str]
    own: str
    own_offset: int


def _digest(file: BinaryIO, blank_offset: int | None = None) -> str:
    file.seek(0)
    if blank_offset is None:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    digest = hashlib.sha256()
    for start in range(0, blank_offset, CHUNK_BYTES):
        digest.update(file.read(min(CHUNK_BYTES, blank_offset - start)))
    digest.update(_BLANK + file.read()[len(_BLANK) :])
    return digest.hexdigest()


def _tail(file: BinaryIO) -> tuple[int, bytes]:
    start = file.seek(max(file.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
    return start, file.read()


def _add_record(file: BinaryIO, name: str, command: str, tables: dict[str, str]) -> None:
    opening = f"<!-- gpuclust {command} {json.dumps(tables)} ".encode()
    line = opening + _BLANK + b" -->\n"
    start, tail = _tail(file)
    place = tail.rindex(b"</html>") if name == REPORT else len(tail)
    if name == MODEL:  # a zip file ends with the length of its comment
        file.seek(-2, os.SEEK_END)
        file.write(len(line).to_bytes(2, "little"))
    file.seek(start + place)
    file.write(line + tail[place:])
    own = _digest(file)
    file.seek(start + place + len(opening))
    file.write(own.encode())


def recording(command: str, writers: Sequence[Writer]) -> dict[str, Writer]:
    """Name the writers of a command's files, and make them add the record. Call them in order."""
    given = dict(zip(OUTPUTS[command], writers, strict=True))
    holders = record_holders(command)
    tables: dict[str, str] = {}

    def write(name: str, file: BinaryIO) -> None:
        if name in given:
            given[name](file)
        if name in holders:
            _add_record(file, name, command, tables)
        else:
            tables[name] = _digest(file)

    return {name: functools.partial(write, name) for name in [*given, *holders]}


def read_record(path: Path) -> Record | None:
    """Return the record in a file, if there is such a file and it has one."""
    if not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            start, tail = _tail(file)
        if not (found := _RECORD.search(tail)):
            return None
        command, tables = found["command"].decode(), json.loads(found["tables"])
    except (OSError, ValueError):
        return None
    if command not in OUTPUTS:
        return None
    return Record(command, tables, found["own"].decode(), start + found.start("own"))


def digest_of(path: Path, own_offset: int | None = None) -> str:
    """Return a file's SHA-256. For the holder of a record, give the record's `own_offset`."""
    with path.open("rb") as file:
        return _digest(file, own_offset)
