"""The frame of every saved model: plain arrays and a JSON header in an ``.npz``. No code runs."""

from __future__ import annotations

import contextlib
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

_FAULTS = ValueError, KeyError, IndexError, TypeError, AttributeError, EOFError, OverflowError


class _LaterFormatError(ValueError):
    pass


def write_archive(
    file: BinaryIO, kind: str, version: int, header: dict[str, Any], arrays: dict[str, Any]
) -> None:
    """Write the arrays, with the header as UTF-8 bytes among them."""
    text = json.dumps({"format": f"gpuclust {kind}", "version": version, **header})
    np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


@contextlib.contextmanager
def open_archive(path: Path, kind: str, version: int) -> Iterator[tuple[Any, Mapping[str, Any]]]:
    """Yield the header and the arrays. Whatever goes wrong in using them names the file."""
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                header = json.loads(arrays["header"].tobytes())
                if header["format"] != f"gpuclust {kind}":
                    raise ValueError(f"it is a {header['format']}")
                if header["version"] > version:
                    raise _LaterFormatError(
                        f"{path} has format version {header['version']}, and this gpuclust reads "
                        f"up to {version}. Upgrade gpuclust."
                    )
                yield header, arrays
        except _LaterFormatError:
            raise
        except (*_FAULTS, OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{path} is damaged, or is not a gpuclust {kind}: {error}") from error
