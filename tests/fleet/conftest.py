import pytest

import gpuclust as gc


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, name="fleet.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return gc.read_fleet(tmp_path / name, **options)

    return save_and_read


@pytest.fixture
def tiny_buffers(monkeypatch):
    """Make a small file take many chunks, the temporary file and several slabs."""
    for name, size in {
        "text.CHUNK_BYTES": 900,
        "text.COLUMN_BYTES": 1,
        "nem12.CHUNK_BYTES": 900,
        "typed.PART_CELLS": 100,
        "spool.MEMORY_BYTES": 2000,
        "spool.LEAST_RUN": 2,
        "spool.PENDING_BYTES": 1000,
        "assemble.SLAB_CELLS": 200,
    }.items():
        monkeypatch.setattr(f"gpuclust.fleet.export.{name}", size)
