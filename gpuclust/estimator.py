"""The base of every estimator."""

from __future__ import annotations

from typing import Any, Self

from sklearn.base import BaseEstimator, clone

from .executor import Client


class Estimator(BaseEstimator):
    """A Dask client is a live connection: clones share it, and pickles leave it out."""

    client: Client = None

    def __sklearn_clone__(self) -> Self:
        given = self.get_params(deep=False)
        client = given.pop("client")
        return type(self)(
            **{name: clone(own, safe=False) for name, own in given.items()}, client=client
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "client": None}
