"""scikit-learn's KMeans, on coexec."""

import numbers
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from ._core import Engine, Init
from ._engines import count, engine_for, laid_out, metric_named

_INITS = {
    "k-means++": Init.plus_plus,
    "k-means||": Init.parallel,
    "auto": Init.automatic,
    "random": Init.random,
    "first": Init.first,
}


def _weights_for(sample_weight: ArrayLike | None, rows: NDArray[Any]) -> NDArray[Any]:
    if sample_weight is None:
        return np.empty(0, rows.dtype)
    if isinstance(sample_weight, numbers.Real):
        return np.full(len(rows), sample_weight, rows.dtype)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=rows.dtype, input_name="sample_weight"
    )
    if weights.shape != (len(rows),):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {len(rows)} rows")
    return laid_out(weights, rows.dtype)


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """k-means that gives the same bits on any hardware.

    It has the parameters, attributes and methods of `sklearn.cluster.KMeans`, and these.

    Parameters
    ----------
    init : also "k-means||", "first", or "auto", which is the command's default.
    metric : "euclidean", or "cosine" to scale rows and centroids to unit length.
    device : "auto", "none", or a position in `coexec.devices()` or part of a name.
    split : "auto", "queue", or the devices' share in percent.
    n_threads : CPU workers. None is all the cores allowed.

    Attributes
    ----------
    passes_ : a dict for each pass over the data, with its time and the devices' share.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | ArrayLike | Callable[..., ArrayLike] = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        metric: str = "euclidean",
        device: str | int = "auto",
        split: str | float = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.device = device
        self.split = split
        self.n_threads = n_threads

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Finds the centroids."""
        k, limit = count(self.n_clusters, "n_clusters"), count(self.max_iter, "max_iter")
        tolerance = float(check_scalar(self.tol, "tol", numbers.Real, min_val=0))
        if self.algorithm not in ("lloyd", "elkan"):
            raise ValueError(f"algorithm must be 'lloyd' or 'elkan', not {self.algorithm!r}")
        halves = getattr(X, "dtype", None) == np.float16
        rows = self._rows(X, np.float32 if halves else [np.float64, np.float32], reset=True)
        if len(rows) < k:
            raise ValueError(f"n_samples={len(rows)} should be >= n_clusters={k}.")
        weights, metric, seed = (
            _weights_for(sample_weight, rows),
            metric_named(self.metric),
            self._seed(),
        )

        with self._engine() as engine:
            fits = (
                engine.fit(rows, weights, start, k, init, seed, starts, limit, tolerance, metric)
                for start, init, starts in self._starts(rows)
            )
            best = min(fits, key=lambda fit: fit[2])
            self.passes_ = engine.take_passes()
        self.cluster_centers_, self.labels_, self.inertia_, self.n_iter_, movements = best
        self._n_features_out = k
        if self.verbose:
            for iteration, movement in enumerate(movements):
                print(f"Iteration {iteration}, squared movement {movement}.")
            print(f"Inertia {self.inertia_}.")
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.int32]:
        """Each row's nearest centroid."""
        return self._label(X, None)[0]

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Minus the inertia of these rows."""
        return -self._label(X, sample_weight)[1]

    def transform(self, X: ArrayLike) -> NDArray[Any]:
        """Each row's distance to each centroid."""
        rows, centroids = self._rows_and_centroids(X)
        with self._engine() as engine:
            return engine.transform(rows, centroids, metric_named(self.metric))

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> NDArray[np.int32]:
        """Fits, and returns `labels_`."""
        return np.asarray(self.fit(X, sample_weight=sample_weight).labels_)

    def fit_transform(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> NDArray[Any]:
        """Fits, and transforms the same rows."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _engine(self) -> AbstractContextManager[Engine]:
        return engine_for(self.device, self.split, self.n_threads, ConvergenceWarning)

    def _rows(self, X: ArrayLike, dtype: object, reset: bool) -> NDArray[Any]:
        # The core finds a value that is not finite in a pass that it makes anyway, and names it.
        rows = validate_data(self, X, dtype=dtype, order="C", ensure_all_finite=False, reset=reset)
        return laid_out(rows, rows.dtype)

    def _rows_and_centroids(self, X: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
        check_is_fitted(self)
        narrow = np.asarray(self.cluster_centers_).dtype == np.float32
        centroids = laid_out(self.cluster_centers_, np.float32 if narrow else np.float64)
        return self._rows(X, centroids.dtype, reset=False), centroids

    def _label(self, X: ArrayLike, sample_weight: ArrayLike | None) -> tuple[NDArray[Any], float]:
        rows, centroids = self._rows_and_centroids(X)
        weights = _weights_for(sample_weight, rows)
        with self._engine() as engine:
            return engine.predict(rows, weights, centroids, metric_named(self.metric))

    def _seed(self) -> int:
        """An integer is the command's --seed."""
        if isinstance(self.random_state, int | np.integer) and 0 <= self.random_state < 2**64:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**63, dtype=np.int64))

    def _starts(self, rows: NDArray[Any]) -> Iterator[tuple[NDArray[Any], Init, int]]:
        """For each call of the core: given centroids or none, a method, and how many starts."""
        named = isinstance(self.init, str)
        if isinstance(self.n_init, str) and self.n_init != "auto":
            raise ValueError(f"n_init must be 'auto' or an integer, not {self.n_init!r}")
        chancy = callable(self.init) or (named and self.init == "random")
        starts = (
            (10 if chancy else 1) if isinstance(self.n_init, str) else count(self.n_init, "n_init")
        )
        if isinstance(self.init, str):
            if self.init not in _INITS:
                raise ValueError(f"init must be one of {list(_INITS)}, an array or a function")
            yield rows[:0], _INITS[self.init], starts
        elif callable(self.init):
            draws = check_random_state(self.random_state)
            for _ in range(starts):
                start = self.init(rows, self.n_clusters, random_state=draws)
                yield laid_out(check_array(start), rows.dtype), Init.first, 1
        else:
            if starts > 1:
                warnings.warn(
                    "given centroids make one start, whatever n_init is", RuntimeWarning, 4
                )
            yield laid_out(check_array(self.init), rows.dtype), Init.first, 1
