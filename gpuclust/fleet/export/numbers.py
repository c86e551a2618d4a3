"""Numbers as people write them: either decimal mark, grouped digits, padding and null markers."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...backend.protocol import Array
from .options import LineError, Options, listed
from .words import NULLS

_SPACES = " \xa0\u202f'\u2019"  # these group digits under either decimal mark
_OTHER = {".": ",", ",": "."}
_PATTERNS = {
    mark: rf"^[+-]?((\d+|[1-9]\d{{0,2}}([{_SPACES}{other}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][+-]?\d+)?$"
    for mark, other in _OTHER.items()
}
_EITHER = re.compile("|".join(_PATTERNS.values()), re.ASCII)


def is_number(cell: str) -> bool:
    """Say whether a trimmed cell is a number under either decimal mark."""
    return _EITHER.match(cell.replace("\u2212", "-")) is not None


def _matches(text: pa.Array, pattern: str) -> Array:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


class Numbers:
    """Converts one sheet's cells. The first cells that show the decimal mark settle it."""

    def __init__(self, options: Options, delimiter: str) -> None:
        self.decimal, self._delimiter = options.decimal, delimiter
        given = [marker.strip() for marker in listed(options.missing)]
        self._nulls = pa.array([*NULLS, *map(str.lower, given)])
        self.nulls = [*given, *{f(text) for text in NULLS for f in (str, str.upper, str.title)}]
        self._null_numbers = [float(text) for text in given if re.match(_PATTERNS["."], text)]

    def _mark(self, text: pa.Array, rows: Array) -> str:
        fits = {mark: _matches(text, pattern) for mark, pattern in _PATTERNS.items()}
        votes = {mark: (fits[mark] & ~fits[other])[rows].sum() for mark, other in _OTHER.items()}
        if any(votes.values()):
            self.decimal = self.decimal or max(votes, key=lambda mark: votes[mark])
            return self.decimal
        # What is left is whole, or looks like 1,234 or 1.234. The latter is in doubt only where
        # points may well group thousands.
        either, has_point = fits["."] & fits[","], _matches(text, r"\.")
        doubtful = either & _matches(text, ",")
        if self._delimiter == ";" and (either & ~has_point).any():
            doubtful |= either & has_point
        if doubtful.any():
            cell = int(doubtful[rows].argmax())
            raise LineError(
                cell,
                f"'{text[rows[cell]]}' may have a decimal mark or a thousands separator. "
                "Say which mark is the decimal one: decimal=',' or decimal='.'",
            )
        if (either & has_point).any():
            self.decimal = self.decimal or "."
        return self.decimal or "."

    def from_text(self, cells: pa.Array) -> Array:
        """Convert text, with NaN for null markers. An error's line is the position in `cells`."""
        encoded = cells.fill_null("").dictionary_encode()
        rows, text = encoded.indices.to_numpy(), pc.utf8_trim_whitespace(encoded.dictionary)
        text = pc.replace_substring(text, "\u2212", "-")
        is_null = pc.is_in(pc.utf8_lower(text), self._nulls).to_numpy(zero_copy_only=False)
        mark = self.decimal or self._mark(text, rows)
        if (bad := ~is_null & ~_matches(text, _PATTERNS[mark])).any():
            cell = int(bad[rows].argmax())
            found = text[rows[cell]].as_py()
            raise LineError(
                cell,
                f"'{found}' does not have the decimal mark of the other readings, '{mark}'"
                if is_number(found)
                else f"'{found}' is not a number. If it marks a gap, say so: missing='{found}'",
            )
        text = pc.replace_substring_regex(text, f"[+{_SPACES}{_OTHER[mark]}]", "")
        text = pc.if_else(is_null, "nan", pc.replace_substring(text, mark, "."))
        return text.cast(pa.float64()).to_numpy()[rows]

    def matrix(self, columns: list[pa.Array]) -> Array:
        """Convert columns of any type. An error's line is row * len(columns) + column."""
        texts = [k for k, column in enumerate(columns) if column.type == pa.string()]
        n_rows, columns = len(columns[0]), list(columns)
        if texts:
            try:
                numbers = self.from_text(pa.concat_arrays([columns[k] for k in texts]))
            except LineError as error:
                column, row = divmod(error.line, n_rows)
                raise LineError(row * len(columns) + texts[column], str(error)) from None
            for k, converted in zip(texts, numbers.reshape(len(texts), n_rows)):
                columns[k] = pa.array(converted)
        values = pa.concat_arrays(columns).to_numpy(zero_copy_only=False)
        values = np.ascontiguousarray(values.reshape(len(columns), n_rows).T)
        if (infinite := np.isinf(values)).any():
            raise LineError(int(infinite.argmax()), "an infinite reading")
        if self._null_numbers:
            values = np.where(np.isin(values, self._null_numbers), np.nan, values)
        return values
