"""Finding false readings: error codes and garbage that no load could have produced.

A reading is judged by the rest of its own meter, so a factory among homes is not suspect. It must
also stand far above the peak of a usual meter, so the first kettle in an empty flat is not either.
In the London, Swiss and Portuguese fleets no real reading stands more than 6 times above both.

This is NumPy and not numba, because the reader uses it and does not load numba.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..backend.protocol import Array
from ..threads import spans

JUMP = 50  # how many times above all else a reading must be to be false
CODE_JUMP = 5  # the same for an error code
IDLE_JUMP = 1e6  # and for a meter that otherwise reads zero, as a factory may before it opens
LARGEST_SHARE = 1 / 4  # of a meter's readings; more than that is how the meter behaves
VARIED_SHARE = 1 / 100  # the same for different values, since a real load never repeats exactly
HIGHEST_MARKER = -999  # codes from here down mark gaps in a meter that never exports
USUAL_METERS = 5  # around the median peak, whose own false readings are taken out
BATCH_READINGS = 1 << 19

_FULL_DISPLAYS = [10**digits - 1 for digits in range(3, 16)]
_FULL_INTEGERS = [2**bits - less for bits in (15, 16, 23, 24, 31, 32, 63, 64) for less in (0, 1, 2)]
# Exports put the decimal point wherever their unit has it: 4294967295 Wh is 4294967.295 kWh.
_CODES = np.unique(
    [code / 10**places for code in _FULL_DISPLAYS + _FULL_INTEGERS for places in range(4)]
    + [float(np.finfo(np.float32).max)]
)


class FalseReadings(NamedTuple):
    """The cells of a matrix that are false, by rising row, and the usual peak that judged them."""

    rows: Array
    columns: Array
    usual_peak: float

    def counts(self, n_meters: int) -> Array:
        """Return the number of false readings of each meter."""
        return np.bincount(self.rows, minlength=n_meters)

    def take_without(self, matrix: Array, rows: Array) -> Array:
        """Return a copy of some ascending rows of the matrix, with NaN for the false readings."""
        taken = matrix.take(rows, axis=0)
        if len(self.rows) and len(rows):
            places = np.searchsorted(rows, self.rows).clip(max=len(rows) - 1)
            is_taken = rows[places] == self.rows
            taken[places[is_taken], self.columns[is_taken]] = np.nan
        return taken

    def removed_from(self, matrix: Array) -> Array:
        """Return the matrix with NaN for the false readings: a copy, if there are any."""
        return self.take_without(matrix, np.arange(len(matrix))) if len(self.rows) else matrix


def _is_code(sizes: Array) -> Array:
    codes = _CODES.astype(sizes.dtype)
    return codes[np.searchsorted(codes, sizes).clip(max=len(codes) - 1)] == sizes


def _false_codes(readings: Array, sizes: Array, usual_peak: float) -> Array:
    """Mark error codes, however many a meter has."""
    is_code = _is_code(sizes)
    others = np.where(is_code, 0, sizes).max(axis=1, keepdims=True).clip(min=usual_peak)
    is_too_large = (sizes / CODE_JUMP > others) & (others > 0)
    never_exports = ~((readings < 0) & ~is_code).any(axis=1, keepdims=True)
    return is_code & (is_too_large | never_exports & (readings <= HIGHEST_MARKER))


def _false_outliers(sizes: Array, n_read: Array, usual_peak: float) -> Array:
    """Mark a meter's few largest readings, if a jump lies between them and all its others."""
    ranked = np.sort(sizes, axis=1)[:, ::-1][:, : int(LARGEST_SHARE * sizes.shape[1]) + 1]
    above, below = ranked[:, :-1].astype(np.float64), ranked[:, 1:].astype(np.float64)
    limits = np.where(below > 0, JUMP * below.clip(min=usual_peak), IDLE_JUMP * usual_peak)
    n_above = np.arange(1, above.shape[1] + 1)
    n_different = np.cumsum(above > below, axis=1)
    is_jump = (above > limits) & (limits > 0) & (n_above <= LARGEST_SHARE * n_read[:, None])
    is_jump &= n_different <= np.maximum(VARIED_SHARE * n_read[:, None], 2)
    return sizes >= np.where(is_jump, above, np.inf).min(axis=1, keepdims=True, initial=np.inf)


def _standing_out(low: Array, high: Array, usual_peak: float) -> Array:
    """Return the meters whose extremes are large enough to be false."""
    is_large = np.maximum(high, -low) / CODE_JUMP > usual_peak
    return np.flatnonzero(is_large | (low <= HIGHEST_MARKER))


def _suspects(readings: Array, usual_peak: float) -> Array:
    """Rule most meters out without sorting their readings."""
    low, high = np.fmin.reduce(readings, axis=1), np.fmax.reduce(readings, axis=1)
    rows = _standing_out(low, high, usual_peak)
    peaks = np.maximum(high, -low)[rows]
    n_near_peak = np.count_nonzero(np.abs(readings[rows]) >= peaks[:, None] / JUMP, axis=1)
    has_rare_peak = n_near_peak <= LARGEST_SHARE * readings.shape[1]
    return rows[has_rare_peak | _is_code(peaks) | _is_code(-low[rows])]


def _mark_false(readings: Array, usual_peak: float) -> Array:
    """Return a mask of the false readings in some meters' rows."""
    is_false, suspects = np.zeros(readings.shape, bool), _suspects(readings, usual_peak)
    if len(suspects) == 0:
        return is_false
    readings = readings[suspects]
    sizes = np.fmax(np.abs(readings), 0)
    n_read = np.count_nonzero(readings == readings, axis=1)
    found = _false_codes(readings, sizes, usual_peak) | _false_outliers(sizes, n_read, usual_peak)
    if (changed := found.any(axis=1)).any():  # one false reading can hide a smaller one
        rest = np.where(found[changed], np.nan, readings[changed])
        found[changed] |= _mark_false(rest, usual_peak)
    is_false[suspects] = found
    return is_false


def _usual_peak(matrix: Array, peaks: Array) -> float:
    """Return the median meter's largest true reading, even if most meters have a false one."""
    active = np.flatnonzero(peaks > 0)
    if len(active) > USUAL_METERS:
        first = (len(active) - USUAL_METERS) // 2
        middle = slice(first, first + USUAL_METERS)
        active = active[np.argpartition(peaks[active], (first, middle.stop - 1))[middle]]
    if len(active) == 0:
        return 0.0
    readings = matrix[active]
    readings[_mark_false(readings, 0.0)] = 0
    # The lower of two middle values, so that in a fleet of two neither hides behind the other.
    true_peaks = np.sort(np.fmax.reduce(np.abs(readings), axis=1))
    return float(true_peaks[(len(active) - 1) // 2])


def find_false_readings(
    matrix: Array, usual_peak: float | None = None, bounds: tuple[Array, Array] | None = None
) -> FalseReadings:
    """Find the false readings of a fleet, without changing it.

    Parameters
    ----------
    matrix : array of shape (meters, steps)
    usual_peak : float, optional
        The largest reading of a usual meter; by default, of this fleet's. Infinity finds nothing.
    bounds : two arrays of shape (meters,), optional
        Each meter's lowest and highest reading, or bounds on them, which spare a pass.
    """
    rows, columns = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
    if usual_peak == np.inf:
        return FalseReadings(rows[0], columns[0], np.inf)
    low, high = bounds or (np.fmin.reduce(matrix, axis=1), np.fmax.reduce(matrix, axis=1))
    if usual_peak is None:
        usual_peak = _usual_peak(matrix, np.maximum(high, -low))
    suspects = _standing_out(low, high, usual_peak)
    for start, stop in spans(0, len(suspects), BATCH_READINGS // matrix.shape[1]):
        batch = suspects[start:stop]
        cells = np.flatnonzero(_mark_false(matrix[batch], usual_peak))
        rows.append(batch[cells // matrix.shape[1]])
        columns.append(cells % matrix.shape[1])
    return FalseReadings(np.concatenate(rows), np.concatenate(columns), usual_peak)


def usual_peak_for(screen: bool) -> float | None:
    """Turn a `screen=` argument into the `usual_peak` of `find_false_readings`."""
    if not isinstance(screen, bool | np.bool_):
        raise ValueError(f"screen= must be True or False, not {screen!r}")
    return None if screen else np.inf
