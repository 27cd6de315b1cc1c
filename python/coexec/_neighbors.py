"""scikit-learn's NearestNeighbors, on coexec."""

import math
import numbers
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from ._core import Engine, Metric
from ._engines import count, engine_for, laid_out
from ._inputs import own_floats, unwrapped

_Array = NDArray[Any]
_METRICS = {
    "euclidean": "euclidean",
    "l2": "euclidean",
    "minkowski": "euclidean",
    "cosine": "cosine",
}


def _cut(values: _Array, starts: _Array) -> _Array:
    """An array of arrays, even where they all have one length."""
    parts = np.empty(len(starts) - 1, object)
    for i in range(len(parts)):
        parts[i] = values[starts[i] : starts[i + 1]]
    return parts


def _is_distance(mode: str) -> bool:
    if mode not in ("connectivity", "distance"):
        raise ValueError(f"mode must be 'connectivity' or 'distance', not {mode!r}")
    return mode == "distance"


class NearestNeighbors(BaseEstimator):
    """Exact neighbours, with the same bits on any hardware, and ties to the lowest row.

    It has the parameters and methods of `sklearn.neighbors.NearestNeighbors`, with its order of
    results and its units: a cosine distance is 1 - cos. `algorithm`, `leaf_size` and `n_jobs`
    change nothing.

    Parameters
    ----------
    metric : "euclidean", "l2" or "minkowski" with p=2; or "cosine".
    device, split, n_threads : as for `KMeans`.
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, object] | None = None,
        n_jobs: int | None = None,
        device: str | int = "auto",
        split: str | float = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.device = device
        self.split = split
        self.n_threads = n_threads

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Keeps the rows, with no copy if they are float32 or float64 in C order."""
        if (
            self.metric not in _METRICS
            or self.metric_params
            or (self.metric == "minkowski" and self.p != 2)
        ):
            raise ValueError(
                f"metric must be one of {list(_METRICS)}, with p=2 and no metric_params"
            )
        X = unwrapped(X)
        dtype = [np.float64, np.float32] if own_floats(X) is None else np.float32
        rows = validate_data(self, X, dtype=dtype, order="C")
        self._fit_X = laid_out(rows, rows.dtype)
        self.n_samples_fit_ = len(rows)
        self.effective_metric_ = _METRICS[self.metric]
        self.effective_metric_params_: dict[str, object] = {}
        return self

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> _Array | tuple[_Array, _Array]:
        """(distances, indices), nearest first. With no X, each fitted row leaves itself out."""
        distances, indices = self._nearest(X, n_neighbors)
        return (distances, indices) if return_distance else indices

    def radius_neighbors(
        self,
        X: ArrayLike | None = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> _Array | tuple[_Array, _Array]:
        """(distances, indices), an array for each query: by row, or else nearest first."""
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        distances, indices, starts = self._within(X, radius, sort_results)
        found = _cut(indices, starts)
        return (_cut(distances, starts), found) if return_distance else found

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> csr_matrix:
        """A row for each query, with a one or a distance for each neighbour."""
        weighted = _is_distance(mode)
        distances, indices = self._nearest(X, n_neighbors)
        starts = np.arange(len(indices) + 1) * indices.shape[1]
        return self._graph(weighted, distances.ravel(), indices.ravel(), starts)

    def radius_neighbors_graph(
        self,
        X: ArrayLike | None = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> csr_matrix:
        """The same for the neighbours within the radius."""
        return self._graph(_is_distance(mode), *self._within(X, radius, sort_results))

    def _engine(self) -> AbstractContextManager[Engine]:
        return engine_for(self.device, self.split, self.n_threads)

    def _queries(self, X: ArrayLike | None) -> _Array:
        check_is_fitted(self)
        if X is None:
            return self._fit_X
        dtype = self._fit_X.dtype
        rows = validate_data(
            self, unwrapped(X), dtype=dtype, order="C", ensure_all_finite=False, reset=False
        )
        return laid_out(rows, dtype)

    def _in_units(self, distances: _Array) -> _Array:
        wide = distances.astype(np.float64, copy=False)
        return np.minimum(wide * wide / 2, 2) if self.effective_metric_ == "cosine" else wide

    def _nearest(self, X: ArrayLike | None, n_neighbors: int | None) -> tuple[_Array, _Array]:
        queries = self._queries(X)
        k = count(self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors")
        with self._engine() as engine:
            metric = Metric[self.effective_metric_]
            indices, distances = engine.knn(self._fit_X, queries, X is None, k, metric)
        return self._in_units(distances), indices

    def _within(
        self, X: ArrayLike | None, radius: float | None, by_distance: bool
    ) -> tuple[_Array, _Array, _Array]:
        """All the distances, all the rows, and where each query's start."""
        queries = self._queries(X)
        reach = float(
            check_scalar(
                self.radius if radius is None else radius, "radius", numbers.Real, min_val=0
            )
        )
        if self.effective_metric_ == "cosine":
            reach = math.sqrt(2 * reach) if reach < 2 else math.inf
        with self._engine() as engine:
            metric = Metric[self.effective_metric_]
            counts, rows, distances = engine.within(self._fit_X, queries, X is None, reach, metric)
        owners = np.repeat(np.arange(len(counts)), counts)
        if X is None:
            # Each pair was found once. A row's earlier neighbours go before its later ones.
            owners, rows = np.concatenate([rows, owners]), np.concatenate([owners, rows])
            distances, counts = np.tile(distances, 2), np.bincount(owners, minlength=len(counts))
        if X is None or by_distance:
            order = np.lexsort((distances, owners) if by_distance else (owners,))
            rows, distances = rows[order], distances[order]
        return self._in_units(distances), rows, np.concatenate([[0], np.cumsum(counts)])

    def _graph(self, weighted: bool, distances: _Array, rows: _Array, starts: _Array) -> csr_matrix:
        values = distances if weighted else np.ones(len(rows))
        return csr_matrix((values, rows, starts), shape=(len(starts) - 1, self.n_samples_fit_))
