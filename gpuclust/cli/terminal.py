"""Keeping the control characters in ids, column names and file names away from the terminal."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator
from typing import Any, TextIO

# C0 and C1 controls, line separators, marks that reorder text, and a file name's undecoded bytes.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    r"""Spell out each character that a terminal would act on, as Python does: \n, \x1b."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class _PlainText:
    """A stream on which each write is one line, perhaps with line breaks before and after it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.rich_proxied_file = stream  # rich draws its progress bars on this one, with escapes

    def write(self, text: str) -> int:
        line, encoding = text.strip("\n"), self._stream.encoding or "utf-8"
        shown = printable(line).encode(encoding, "backslashreplace").decode(encoding)
        self._stream.write(text.replace(line, shown, 1))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def plain_output() -> Iterator[None]:
    """Pass whatever is printed through `printable`.

    A line break inside a string is taken for data, and spelled out. To print several lines at
    once, pass them as separate arguments, with a line break as `sep`.
    """
    with (
        contextlib.redirect_stdout(sys.stdout and _PlainText(sys.stdout)),
        contextlib.redirect_stderr(sys.stderr and _PlainText(sys.stderr)),
    ):
        yield
