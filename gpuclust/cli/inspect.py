"""``gpuclust inspect``."""

from __future__ import annotations

from .export import Export, print_reading, reads_export


@reads_export
def inspect(export: Export) -> None:
    """Say how an export is read: layout, meters, step, span, gaps, duplicates and channels."""
    print_reading(export.read())
