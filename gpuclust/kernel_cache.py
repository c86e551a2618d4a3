"""numba's disk cache, made so that no fault in it can stop a run.

A damaged file counts as missing, and the kernel that is then compiled replaces it.
"""

from __future__ import annotations

import contextlib
import hashlib
import pickle
from collections.abc import Callable
from typing import Any

from numba.core import caching, serialize


class _CheckedFiles(caching.IndexDataCacheFile):
    """Each entry holds a checksum, as damaged machine code would crash, and its own key.

    The index is saved before the entry, so after a failed write it can point at another key's.
    """

    def _load_index(self) -> dict[Any, str]:
        try:
            return dict(super()._load_index())
        except Exception:  # unpickling garbage can raise anything
            return {}

    def save(self, key: Any, data: Any) -> None:
        pickled = serialize.dumps((key, data))
        super().save(key, (hashlib.sha256(pickled).digest(), pickled))

    def load(self, key: Any) -> Any:
        if (entry := super().load(key)) is None:
            return None
        checksum, pickled = entry
        if checksum != hashlib.sha256(pickled).digest():
            return None
        own_key, data = pickle.loads(pickled)
        return data if own_key == key else None


class KernelCache(caching.FunctionCache):
    """The cache of one function. Raises RuntimeError if there is no writable folder for it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full or read-only disk
            super().save_overload(sig, data)
