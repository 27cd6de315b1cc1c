"""The jobs that are plain functions on arrays.

Each takes `device`, `split` and `n_threads`, which are the command's --device, --split and
--threads, and never change the result.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._engines import count, engine_for, laid_out, metric_named
from ._inputs import unwrapped


class Neighbours(NamedTuple):
    indices: NDArray[np.int64]
    distances: NDArray[np.floating[Any]]


class Outliers(NamedTuple):
    rows: NDArray[np.int64]
    scores: NDArray[np.float64]


class Device(NamedTuple):
    name: str
    type: str
    platform: str
    compute_units: int
    memory: int
    float64: bool


def _numbers(values: ArrayLike, dimensions: int) -> NDArray[Any]:
    if hasattr(values, "tocsr"):
        raise TypeError("sparse input is not supported. Convert it with .toarray().")
    if np.ma.is_masked(values):
        raise ValueError("masked values are not supported. Fill them or leave them out.")
    array = np.asarray(unwrapped(values))
    if array.dtype.kind == "O" and dimensions == 2:
        array = array.astype(np.float64)
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise TypeError(f"values of type {array.dtype} are not supported")
    if array.ndim != dimensions:
        raise ValueError(f"expected a {dimensions}-D array, but its shape is {array.shape}")
    return array


def _rows(values: ArrayLike) -> NDArray[Any]:
    array = _numbers(values, 2)
    return laid_out(array, np.float32 if array.dtype.kind == "f" and array.itemsize <= 4 else float)


def _keys(array: NDArray[Any]) -> NDArray[Any]:
    return laid_out(array, f"{array.dtype.kind.replace('b', 'u')}{max(4, array.itemsize)}")


def knn(
    base: ArrayLike,
    queries: ArrayLike | None = None,
    k: int = 1,
    *,
    metric: str = "euclidean",
    device: str | int = "auto",
    split: str | float = "auto",
    n_threads: int | None = None,
) -> Neighbours:
    """Each query's k nearest rows of `base`, nearest first, ties to the lowest.

    With no queries, each row is searched against the others. Queries take the base's precision.

    The result is (indices, distances), the reverse of scikit-learn's order. Under the cosine metric
    a distance is the Euclidean one between the rows at unit length, sqrt(2 - 2 cos).
    `NearestNeighbors` has scikit-learn's order and units.
    """
    rows = _rows(base)
    asked = rows if queries is None else laid_out(_numbers(queries, 2), rows.dtype)
    with engine_for(device, split, n_threads) as engine:
        return Neighbours(
            *engine.knn(rows, asked, queries is None, count(k, "k"), metric_named(metric))
        )


def outliers(
    rows: ArrayLike,
    k: int,
    top: int = 10,
    *,
    score: str = "kth",
    metric: str = "euclidean",
    device: str | int = "auto",
    split: str | float = "auto",
    n_threads: int | None = None,
) -> Outliers:
    """The `top` rows by the distance to their "kth" neighbour, or the "mean" to all k."""
    if score not in ("kth", "mean"):
        raise ValueError(f"score must be 'kth' or 'mean', not {score!r}")
    with engine_for(device, split, n_threads) as engine:
        found, scores = engine.outliers(
            _rows(rows), count(k, "k"), count(top, "top"), score == "mean", metric_named(metric)
        )
    return Outliers(np.array(found, np.int64), np.array(scores))


def sort(
    values: ArrayLike,
    *,
    descending: bool = False,
    device: str | int = "auto",
    split: str | float = "auto",
    n_threads: int | None = None,
) -> NDArray[Any]:
    """A sorted copy of a 1-D array. NaNs come last in either direction."""
    array = _numbers(values, 1)
    with engine_for(device, split, n_threads) as engine:
        return engine.sort(_keys(array), bool(descending)).astype(array.dtype, copy=False)


def argsort(
    values: ArrayLike,
    *,
    descending: bool = False,
    device: str | int = "auto",
    split: str | float = "auto",
    n_threads: int | None = None,
) -> NDArray[np.int64]:
    """The positions of the sorted values. Equal values keep their order in either direction."""
    with engine_for(device, split, n_threads) as engine:
        return engine.argsort(_keys(_numbers(values, 1)), bool(descending))


def devices() -> list[Device]:
    """The OpenCL devices. `device=` takes a position in this list, or part of a name."""
    return [Device(*fields) for fields in _core.devices()]
