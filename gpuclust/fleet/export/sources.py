"""From a path, folder, pattern or table to its sheets, one open at a time."""

from __future__ import annotations

import contextlib
import csv
import datetime
import glob
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

import pyarrow as pa

from ...results.folder import own_results
from .nem12 import Nem12, is_nem12
from .options import AbsentError, ExportError, LineError, NoTableError, Options, some
from .sheet import Sheet
from .text import TextSheet, read_start
from .typed import frame_sheet, parquet_sheet
from .words import ID, METER, says

WORKBOOKS = ".xlsx", ".xlsm", ".xlsb", ".ods"
OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"  # many a file named .xls is plain text
NOT_DATA = ".md", ".pdf", ".json", ".html", ".xml", ".png", ".jpg", ".docx", ".py", ".npz", ".log"
_FAULTS = ValueError, OSError, EOFError, pa.ArrowException, zipfile.BadZipFile, zlib.error


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn whatever goes wrong with a file into a ValueError that names it."""
    try:
        yield
    except LineError as error:
        raise ExportError(f"{name}: line {error.line + 1:,}: {error}") from None
    except AbsentError as error:
        raise AbsentError(error.option, f"{name}: {error}") from None
    except UnicodeError as error:
        raise ExportError(f"{name}: encoding= does not fit this file: {error}") from None
    except (*_FAULTS, lzma.LZMAError) as error:
        if isinstance(error, MemoryError | ExportError):
            raise
        is_plain = type(error) in (ValueError, NoTableError, PermissionError)
        kind = NoTableError if isinstance(error, NoTableError) else ExportError
        raise kind(f"{name}: {'' if is_plain else 'damaged or cut off: '}{error}") from None


def _is_hidden(path: PurePath) -> bool:
    return any(part.startswith((".", "_", "~$")) for part in path.parts)


def find_files(source: Any) -> list[Path]:
    """List the files that a path, folder, pattern or list of them stands for."""
    if isinstance(source, list | tuple):
        return list(dict.fromkeys(path for item in source for path in find_files(item)))
    path = Path(source).expanduser()
    if path.is_dir():
        found = [file for file in path.rglob("*") if not _is_hidden(file.relative_to(path))]
    elif path.exists():
        return [path]
    else:
        found = [Path(name) for name in glob.glob(os.fspath(path), recursive=True)]
    if not (files := sorted(file for file in found if file.is_file())):
        raise FileNotFoundError(f"{path}: " + ("no files" if path.is_dir() else "no such file"))
    return files


def find_inputs(source: Any) -> tuple[list[Path], list[Path]]:
    """List the files to read, and gpuclust's own results that a folder or pattern also takes in."""
    files = find_files(source)
    items = source if isinstance(source, list | tuple) else [source]
    results = own_results(files) - {
        Path(item).expanduser() for item in items if isinstance(item, str | os.PathLike)
    }
    return [path for path in files if path not in results], sorted(results)


def _spelled(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if isinstance(cell, datetime.timedelta):  # a clock time formatted as [h]:mm
        return "{}:{:02}".format(*divmod(round(cell.total_seconds() / 60), 60))
    return cell


class Sources:
    """Iterating opens each sheet in turn. Those without a table are listed in `skipped`."""

    def __init__(self, source: Any, options: Options) -> None:
        self._source, self._options = source, options
        self.skipped: list[str] = []
        self.is_path = isinstance(source, str | os.PathLike | list | tuple)
        self.name = str(Path(source)) if isinstance(source, str | os.PathLike) else "the table"
        self.are_results = False  # whether gpuclust wrote the files, and so escaped their text
        self._root = ""
        self._first_fault: NoTableError | None = None

    def short_name(self, name: str) -> str:
        """Name the series of a sheet without ids: by its path below the common folder."""
        below = os.path.abspath(name).removeprefix(self._root).lstrip(os.sep) or PurePath(name).name
        if partition := re.search(r"(\w+)=([^/\\]+)", below):  # meter_id=7/part-0.parquet
            if says(METER, partition[1]) or says(ID, partition[1]):
                return partition[2]
        return re.sub(r"^.*\.zip/|^.* \[|\]$|(\.[a-z]\w{1,6}){1,2}$", "", below, flags=re.I)

    def _text(self, name: str, stream: Any, is_utf8: bool = False) -> Iterator[Sheet | Nem12]:
        if self._options.encoding and not is_utf8:
            stream = pa.transcoding_input_stream(
                pa.input_stream(stream, None), self._options.encoding, "utf-8"
            )
        try:
            with reading(name):
                start, lines = read_start(stream)
                if is_nem12(lines):
                    sheet: Sheet | Nem12 = Nem12(name, stream, start, lines, self._options)
                else:
                    sheet = TextSheet(name, stream, start, lines, self._options)
        except NoTableError as error:
            self._first_fault = self._first_fault or error
            self.skipped.append(f"'{name}', which holds no table")
            return
        yield sheet

    def _workbook(self, name: str, file: Any) -> Iterator[Sheet | Nem12]:
        """Worksheets go through the text reader, which knows titles and footers."""
        import python_calamine

        try:
            book, wanted = python_calamine.load_workbook(file), self._options.sheet
            if wanted is not None and wanted not in book.sheet_names:
                message = f"sheet= must be one of {some(book.sheet_names)}, not '{wanted}'"
                raise AbsentError("sheet", message)
            for title in book.sheet_names if wanted is None else [wanted]:
                text, rows = (
                    io.StringIO(),
                    book.get_sheet_by_name(title, load_merged_cells=False).to_python(False),
                )
                lines = (
                    [" ".join(str(_spelled(cell)).splitlines()) for cell in row] for row in rows
                )
                csv.writer(text, delimiter="\t").writerows(lines)
                label = f"{name} [{title}]" if len(book.sheet_names) > 1 else name
                yield from self._text(label, io.BytesIO(text.getvalue().encode()), is_utf8=True)
        except python_calamine.CalamineError as error:
            raise ValueError(f"not a readable workbook: {error}") from None

    def _file(self, name: str, file: Any) -> Iterator[Sheet | Nem12]:
        suffix, magic = PurePath(name).suffix.lower(), file.peek(4)[:4]
        codec = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}.get(suffix)
        if suffix in (".parquet", ".pq") or magic == b"PAR1":
            yield parquet_sheet(name, file, self._options)
        elif suffix in WORKBOOKS or magic == OLD_WORKBOOK:
            yield from self._workbook(name, file)
        elif suffix == ".zip":
            archive = zipfile.ZipFile(file)
            for member in sorted(archive.namelist()):
                if not member.endswith("/") and not _is_hidden(PurePath(member)):
                    with archive.open(member) as inner:
                        yield from self._named(f"{name}/{member}", inner, is_alone=False)
        elif suffix == ".xz":
            with lzma.open(file) as stream:
                yield from self._text(name, stream)
        else:
            yield from self._text(name, pa.CompressedInputStream(file, codec) if codec else file)

    def _named(self, name: str, file: Any, is_alone: bool) -> Iterator[Sheet | Nem12]:
        if not is_alone and PurePath(name).suffix.lower() in NOT_DATA:
            self.skipped.append(f"'{name}', which holds no table")
            return
        with reading(name):
            yield from self._file(name, file)

    def _sheets(self) -> Iterator[Sheet | Nem12]:
        if hasattr(self._source, "__arrow_c_stream__"):
            yield frame_sheet(self._source, self._options)
            return
        if not self.is_path:
            raise TypeError(f"expected a path or a DataFrame, not {type(self._source).__name__}")
        files, results = find_inputs(self._source)
        self.skipped += [f"'{path}', which gpuclust wrote" for path in results]
        if not files:
            raise NoTableError(f"{self.name}: found only gpuclust's own results")
        self.are_results = len(own_results(files)) == len(files)
        self._root = os.path.commonpath([path.absolute().parent for path in files])
        for path in files:
            with path.open("rb") as file:
                yield from self._named(str(path), file, len(files) == 1)

    def __iter__(self) -> Iterator[Sheet | Nem12]:
        is_empty = True
        for sheet in self._sheets():
            is_empty = False
            yield sheet
        if is_empty:
            raise self._first_fault or NoTableError(f"{self.name}: found no table of readings")
