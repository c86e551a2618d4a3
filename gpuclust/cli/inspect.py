"""``gpuclust inspect``."""

from __future__ import annotations

from .export import Export, print_source, reads_export


@reads_export()
def inspect(export: Export) -> None:
    """Say how an export is read: layout, meters, step, span, gaps, false readings and channels."""
    print_source(export.source(export.read_screened()))
