"""Which streams are consumption, and how they make up each meter's row."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...backend.protocol import Array
from . import words
from .blocks import APART
from .options import AbsentError, Options, some
from .words import CONSUMPTION, Unit


@dataclass
class Streams:
    """The streams that are taken, each with a row. The rows of one meter are adjacent.

    A meter's rows fall into circuits, which are added up. The rows of one circuit may follow each
    other in time, but not overlap.
    """

    ids: pa.Array
    rows: Array  # for each label, or -1
    meters: Array  # for each row
    circuits: Array
    scales: Array | None = None  # to the common unit
    codes: Array | None = None
    unit: Unit | None = None
    left_out: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _describe(code: str, unit: str) -> tuple[str, str | None]:
    """Return a channel's name and kind."""
    if words.kind_in_words(unit):
        return code or unit, words.kind_in_words(unit)
    return code or unit, words.channel_kind(code) if code else None


def _choose(channels: list[tuple[str, str]], wanted: list[str]) -> Array:
    described = [_describe(*channel) for channel in channels]
    names = list(dict.fromkeys(name for name, _ in described))
    if not wanted:
        is_taken = np.array([kind in (CONSUMPTION, None) for _, kind in described])
        if not is_taken.any():
            raise ValueError(
                f"none of the channels {some(names)} is consumption. Choose with channel="
            )
        return is_taken
    for code in wanted:
        if not any(code in map(str.lower, channel) for channel in channels):
            raise ValueError(f"channel= must be among {some(names, 12)}, not '{code}'")
    return np.array([any(text.lower() in wanted for text in channel) for channel in channels])


def _common_unit(units: list[Unit | None], n_streams: Array) -> Unit | None:
    known = {unit: int(n_streams[[u == unit for u in units]].sum()) for unit in units if unit}
    if len({unit.is_power for unit in known}) > 1:
        names = some([unit.name for unit in known])
        raise ValueError(f"the readings mix energy and power: {names}. Choose a unit with channel=")
    return max(known, key=lambda unit: known[unit], default=None)


def _split(labels: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return each label's id, and the rest of it."""
    labels = labels.cast(pa.string())
    parts = pc.split_pattern(
        pc.binary_join_element_wise(labels, "", "", APART), APART, max_splits=1
    )
    return pc.list_element(parts, 0), pc.list_element(parts, 1)


def find_streams(labels: pa.Array, options: Options, joined: str | None) -> Streams:
    """Sort out the stream labels. With `joined`, they are all one series of that name."""
    wanted, each = options.channel_codes, np.arange(len(labels))
    if joined is not None:
        return Streams(pa.array([joined]), np.zeros_like(each), each[:1], each[:1])
    if not pc.any(pc.match_substring(labels, APART)).as_py():
        if wanted:
            raise AbsentError(
                "channel",
                f"no column starts out with the channel '{wanted[0]}'. If it comes later, name its "
                f"column too: channel='COLUMN={wanted[0]}'",
            )
        return Streams(labels, each, each, each)
    ids, rests = (part.dictionary_encode() for part in _split(labels))
    channels = [tuple(rest.split(APART)[:2]) for rest in rests.dictionary.to_pylist()]
    meters, kinds = ids.indices.to_numpy(), rests.indices.to_numpy()
    is_taken = _choose(channels, wanted)
    codes = np.array([code or unit for code, unit in channels], object)
    adds = np.array([len(wanted) > 1 or bool(words.ADDITIVE.fullmatch(c.lower())) for c in codes])
    # Beside an unknown code nothing is added, so that an overlap is noticed.
    is_mixed = np.bincount(meters, (is_taken & ~adds)[kinds]) > 0
    code_numbers = np.unique([code.lower() for code in codes], return_inverse=True)[1]
    circuits = meters.astype(np.int64) * len(codes) + code_numbers[kinds] * ~is_mixed[meters]
    taken = each[is_taken[kinds]]
    taken, rows = taken[np.argsort(circuits[taken], kind="stable")], np.full(len(labels), -1)
    rows[taken] = np.arange(len(taken))
    streams = Streams(
        ids.dictionary, rows, meters[taken], circuits[taken], None, codes[kinds[taken]]
    )
    units = [
        words.unit_in(unit or code * (" " in code)) if take else None
        for (code, unit), take in zip(channels, is_taken)
    ]
    streams.unit = _common_unit(units, np.bincount(kinds))
    scales = np.array(
        [unit.size / streams.unit.size if unit and streams.unit else 1 for unit in units]
    )
    if streams.unit and (scales != 1).any():
        others = some(list({unit.name: 0 for unit in units if unit and unit != streams.unit}))
        streams.scales = scales[kinds[taken]]
        streams.notes.append(f"Readings in {others} are converted to {streams.unit.name}.")
    described = dict.fromkeys(_describe(*channels[k]) for k in np.flatnonzero(~is_taken))
    streams.left_out = [f"{name} ({kind})" if kind else name for name, kind in described]
    if any(code for code, _ in channels):
        streams.notes.append(f"Channels taken: {', '.join(dict.fromkeys(codes[is_taken]))}.")
    return streams


def _later_rows(groups: Array) -> tuple[Array, Array, list[Array]]:
    """For sorted groups, return their first rows, each row's group, and later rows by rank."""
    _, firsts, owners = np.unique(groups, return_index=True, return_inverse=True)
    ranks = np.arange(len(groups)) - firsts[owners]
    return firsts, owners, [np.flatnonzero(ranks == rank) for rank in range(1, ranks.max() + 1)]


def fold(streams: Streams, first_row: int, readings: Array) -> tuple[Array, Array]:
    """Combine some meters' rows. Returns those meters, and a row for each."""
    span = slice(first_row, first_row + len(readings))
    if streams.scales is not None:
        readings *= streams.scales[span, None]
    firsts, owners, ranks = _later_rows(streams.circuits[span])
    circuits = readings[firsts] if ranks else readings
    for rows in ranks:
        earlier, later = circuits[owners[rows]], readings[rows]
        if (clash := (~np.isnan(earlier) & ~np.isnan(later)).any(axis=1)).any():
            assert streams.codes is not None
            meter = streams.meters[span][rows[clash.argmax()]]
            codes = some(list(streams.codes[streams.meters == meter]))
            raise ValueError(
                f"meter '{streams.ids[meter]}' has several readings for one step, in the channels "
                f"{codes}. Choose one with channel=, or list several to add them up"
            )
        circuits[owners[rows]] = np.where(np.isnan(earlier), later, earlier)
    meters = streams.meters[span][firsts]
    firsts, owners, ranks = _later_rows(meters)
    if not ranks:
        return meters, circuits
    # A gap in one circuit is a gap in the sum, but only between its first reading and its last.
    is_read = ~np.isnan(circuits)
    is_open = np.logical_or.accumulate(is_read, axis=1)
    is_open &= np.logical_or.accumulate(is_read[:, ::-1], axis=1)[:, ::-1]
    circuits[~is_open] = 0
    sums, has_any = circuits[firsts], is_read[firsts]
    for rows in ranks:
        sums[owners[rows]] += circuits[rows]
        has_any[owners[rows]] |= is_read[rows]
    sums[~has_any] = np.nan
    return meters[firsts], sums
