"""Saving a run of the benchmark, over nothing but an earlier one."""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from ..files import replacing, unused_name
from .record import FORMAT

LARGEST_BYTES = 1 << 20


def _encoded(content: dict[str, Any]) -> bytes:
    return json.dumps(content, indent=1).encode()


def _with_digest(content: dict[str, Any]) -> dict[str, Any]:
    rest = {name: value for name, value in content.items() if name != "sha256"}
    return rest | {"sha256": hashlib.sha256(_encoded(rest)).hexdigest()}


def may_replace(path: Path) -> bool:
    """Say whether `path` is free, or holds an earlier run that nobody has edited."""
    if not os.path.lexists(path):
        return True
    if path.is_symlink() or not path.is_file() or path.stat().st_size > LARGEST_BYTES:
        return False
    try:
        content = json.loads(text := path.read_bytes())
        if "sha256" in content:
            return content["format"] == FORMAT and text == _encoded(_with_digest(content))
        # gpuclust 0.4 wrote no digest, and ended with the timings.
        return (content["format"], list(content)[-1], text) == (
            FORMAT,
            "timings",
            _encoded(content),
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return False


def save_run(content: dict[str, Any], path: Path) -> Path:
    """Write a run to `path` or, if another file has appeared there, beside it. Returns where."""
    path = path if may_replace(path) else unused_name(path)
    with replacing(path) as file:
        file.write(_encoded(_with_digest(content)))
    return path
