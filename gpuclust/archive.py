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

FORMAT, VERSION = "gpuclust model", 1
_FAULTS = ValueError, LookupError, TypeError, AttributeError, EOFError, OverflowError, OSError


class _UnsuitableError(ValueError):
    """The file is sound, but not for this version or this use."""


def _plain(value: Any) -> Any:
    """Make JSON of a NumPy number or array, and text of any other label."""
    return value.tolist() if isinstance(value, np.ndarray | np.number) else str(value)


def write_model_file(
    file: BinaryIO, estimator: str, header: dict[str, Any], arrays: dict[str, Any]
) -> None:
    """Write the arrays, with the header as UTF-8 bytes among them."""
    text = json.dumps(
        {"format": FORMAT, "version": VERSION, "estimator": estimator, **header}, default=_plain
    )
    np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


@contextlib.contextmanager
def open_model_file(path: Path, *estimators: str) -> Iterator[tuple[Any, Mapping[str, Any]]]:
    """Yield the header and the arrays. Whatever goes wrong in using them names the file."""
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                header = json.loads(arrays["header"].tobytes())
                if header["format"] != FORMAT:
                    raise ValueError(f"it is a {header['format']}")
                if header["version"] > VERSION:
                    raise _UnsuitableError(
                        f"{path} has format version {header['version']}, and this gpuclust reads "
                        f"up to {VERSION}. Upgrade gpuclust."
                    )
                if header["estimator"] not in estimators:
                    wanted = " or ".join(estimators)
                    raise _UnsuitableError(f"{path} holds a {header['estimator']}, not a {wanted}")
                yield header, arrays
        except _UnsuitableError:
            raise
        except (*_FAULTS, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{path} is damaged, or is not a {FORMAT}: {error}") from error
