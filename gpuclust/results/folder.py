"""Which command wrote each file in a folder, and whether the file is still as it was written."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from .names import OUTPUTS, RESULT_NAMES, record_holders
from .record import digest_of, read_record
from .unrecorded import unrecorded_results


class Origin(NamedTuple):
    """The command that wrote a file, and whether the file is unchanged since."""

    command: str
    is_intact: bool


class ResultsFolder:
    """A folder as it is now. It need not exist."""

    def __init__(self, path: Path) -> None:
        self.path = path
        holders = sorted({name for command in OUTPUTS for name in record_holders(command)})
        self._records = {name: record for name in holders if (record := read_record(path / name))}

    @functools.cached_property
    def _unrecorded(self) -> dict[str, str]:
        """Each file's command, for results that share no name with any that have a record."""
        claimed = {name for record in self._records.values() for name in OUTPUTS[record.command]}
        commands = [command for command, names in OUTPUTS.items() if claimed.isdisjoint(names)]
        return {
            name: command for command in commands for name in unrecorded_results(self.path, command)
        }

    def origin(self, name: str) -> Origin | None:
        """Say where a file is from, or return None if no command is known to have written it."""
        path = self.path / name
        if name not in RESULT_NAMES or path.is_symlink() or not path.is_file():
            return None
        if own := self._records.get(name):
            return Origin(own.command, digest_of(path, own.own_offset) == own.own)
        if listing := [record for record in self._records.values() if name in record.tables]:
            digest = digest_of(path)
            origins = (Origin(own.command, own.tables[name] == digest) for own in listing)
            return max(origins, key=lambda origin: origin.is_intact)
        return Origin(self._unrecorded[name], True) if name in self._unrecorded else None


def own_results(paths: Iterable[Path]) -> set[Path]:
    """Return those of some files that are a command's results, unchanged."""
    folder = functools.cache(ResultsFolder)
    origins = {
        path: folder(path.parent).origin(path.name) for path in paths if path.name in RESULT_NAMES
    }
    return {path for path, origin in origins.items() if origin and origin.is_intact}
