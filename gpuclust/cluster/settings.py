"""What to cluster by, and where and within what to run."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import DTypeLike

from ..backend import Choice
from ..distance.metrics import Measure
from ..executor import Client
from ..memory import Memory
from ..progress import Callback
from .complete.checkpoint import Checkpoint


@dataclass(frozen=True)
class Settings:
    """`method` is a linkage, "kmedoids" or "kmeans". The rest are as in the public functions."""

    measure: Measure = field(default_factory=Measure)
    method: str = "complete"
    dtype: DTypeLike | None = None
    memory: Memory = None
    backend: Choice = None
    client: Client = None
    progress: Callback = None
    checkpoint: Checkpoint | None = None
    n_init: int = 16
    random_state: Any = 0

    @staticmethod
    def of(**parameters: Any) -> Settings:
        """Gather flat parameters, the measure's among them."""
        names = parameters.keys() & {own.name for own in dataclasses.fields(Measure)}
        return Settings(Measure(**{name: parameters.pop(name) for name in names}), **parameters)

    def afterwards(self) -> Settings:
        """Return the same without what only one call may use, for a fit to keep."""
        return dataclasses.replace(self, client=None, progress=None, checkpoint=None)
