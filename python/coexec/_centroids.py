"""What the k-means estimators share."""

import math
import numbers
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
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

from ._core import Engine, FitSettings, Init, parse_model, save_model
from ._engines import count, engine_for, laid_out, metric_named
from ._inputs import own_floats, unwrapped

_INITS = {
    "k-means++": Init.plus_plus,
    "k-means||": Init.parallel,
    "auto": Init.automatic,
    "random": Init.random,
    "first": Init.first,
}


def weights_for(sample_weight: ArrayLike | None, rows: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    if sample_weight is None:
        return np.empty(0, dtype)
    if isinstance(sample_weight, numbers.Real):
        return np.full(rows, sample_weight, dtype)
    weights = check_array(
        unwrapped(sample_weight), ensure_2d=False, dtype=dtype, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {rows} rows")
    return laid_out(weights, dtype)


def as_stored(rows: NDArray[Any]) -> NDArray[Any]:
    """The core takes float16 as its bits, and widens a few rows at a time."""
    return rows.view(np.uint16) if rows.dtype == np.float16 else rows


class Centroids(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    _chancy_starts = 10
    """What n_init="auto" is for random rows, or for a function."""

    n_clusters: int
    init: str | ArrayLike | Callable[..., ArrayLike]
    n_init: int | str
    max_iter: int
    tol: float
    verbose: int
    random_state: int | np.random.RandomState | None
    metric: str
    device: str | int
    split: str | float
    n_threads: int | None

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Finds the centroids."""
        settings = self._settings()
        rows, weights = self._first_rows(X, sample_weight)
        settings.seed = self._seed()
        with self._engine() as engine:
            fits = (
                engine.fit(as_stored(rows), weights, start, settings)
                for start in self._starts(rows, settings)
            )
            best = min(fits, key=lambda fit: fit[2])
            self.passes_ = engine.take_passes()
        self.cluster_centers_, self.labels_, self.inertia_, self.n_iter_, movements = best[:5]
        self._keep_seen(*best[5:])
        weight = float(weights.sum(dtype=np.longdouble)) if len(weights) else len(rows)
        self._rms_distance = math.sqrt(self.inertia_ / weight)
        self._n_features_out = settings.k
        if self.verbose:
            for index, (number, movement) in enumerate(movements):
                step = f"Batch {number}" if settings.batch else f"Iteration {index}"
                print(f"{step}, squared movement {movement}.")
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
            return engine.transform(
                laid_out(rows, centroids.dtype), centroids, metric_named(self.metric)
            )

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

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a model that `load` and `coexec predict` read."""
        centroids = self._centroids()
        dims = self.n_features_in_
        if centroids.shape[1:] != (dims,) or not np.isfinite(centroids).all():
            raise ValueError(f"cluster_centers_ must be rows of {dims} finite numbers")
        names = getattr(self, "feature_names_in_", [""] * dims)
        own = [(name, number) for number, name in enumerate(names, 1)], dims
        columns, file_columns = getattr(self, "_source", own)
        save_model(
            path,
            centroids.astype(np.float64),
            centroids.dtype == np.float64,
            metric_named(self.metric),
            getattr(self, "n_iter_", 0),
            self.inertia_,
            # Only a loaded column says whether it is a value of a vector.
            [(name, number, any(in_vector)) for name, number, *in_vector in columns],
            file_columns,
            list(getattr(self, "mean_", [])),
            list(getattr(self, "scale_", [])),
            getattr(self, "n_steps_", 0),
            list(getattr(self, "_counts", [])),
            getattr(self, "_rms_distance", math.nan),
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A fitted model, from `save` or `coexec kmeans --model`. It has no `labels_`."""
        saved = parse_model(os.fspath(path), Path(path).read_bytes())
        centroids, doubles, metric, iterations, inertia, columns, file_columns = saved[:7]
        means, scales, batches, weights, rms_distance = saved[7:]
        model = cls(len(centroids), metric=metric.name)
        model.cluster_centers_ = centroids.astype(np.float64 if doubles else np.float32)
        model.n_iter_, model.inertia_, model._rms_distance = iterations, inertia, rms_distance
        model._n_features_out, model.n_features_in_ = centroids.shape
        model._keep_seen(batches, np.array(weights))
        model._source = columns, file_columns
        # The values of a vector have names in the file, but none in an array.
        if all(name and not in_vector for name, _, in_vector in columns):
            model.feature_names_in_ = np.array([name for name, *_ in columns], object)
        if means:
            model.mean_, model.scale_ = np.array(means), np.array(scales)
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _settings(self) -> FitSettings:
        """Checks the parameters. The seed and the starts are left for later."""
        settings = FitSettings()
        settings.k = count(self.n_clusters, "n_clusters")
        settings.max_iterations = count(self.max_iter, "max_iter")
        settings.tolerance = float(check_scalar(self.tol, "tol", numbers.Real, min_val=0))
        settings.metric = metric_named(self.metric)
        return settings

    def _keep_seen(self, batches: int, weights: NDArray[np.float64]) -> None:
        """For an estimator that can go on from what mini-batches have given its centroids."""

    def _first_rows(
        self, X: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """With their weights, for a fit that starts afresh."""
        rows = self._rows(X, [np.float64, np.float32], reset=True)
        for loaded in "mean_", "scale_", "_source":
            if hasattr(self, loaded):
                delattr(self, loaded)
        if len(rows) < self.n_clusters:
            raise ValueError(f"n_samples={len(rows)} should be >= n_clusters={self.n_clusters}.")
        return rows, weights_for(sample_weight, len(rows), np.promote_types(rows.dtype, np.float32))

    def _engine(self) -> AbstractContextManager[Engine]:
        return engine_for(self.device, self.split, self.n_threads, ConvergenceWarning)

    def _rows(self, X: ArrayLike, dtype: object, reset: bool) -> NDArray[Any]:
        X = unwrapped(X)
        own = own_floats(X)
        if own == np.float16 or (reset and own is not None):
            dtype = own
        # The core finds a value that is not finite in a pass that it makes anyway, and names it.
        rows = validate_data(self, X, dtype=dtype, order="C", ensure_all_finite=False, reset=reset)
        return laid_out(rows, rows.dtype)

    def _centroids(self) -> NDArray[Any]:
        check_is_fitted(self)
        narrow = np.asarray(self.cluster_centers_).dtype == np.float32
        return laid_out(self.cluster_centers_, np.float32 if narrow else np.float64)

    def _rows_and_centroids(self, X: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
        centroids = self._centroids()
        rows = self._rows(X, centroids.dtype, reset=False)
        if hasattr(self, "mean_"):
            rows = laid_out((rows - self.mean_) / self.scale_, centroids.dtype)
        return rows, centroids

    def _label(self, X: ArrayLike, sample_weight: ArrayLike | None) -> tuple[NDArray[Any], float]:
        rows, centroids = self._rows_and_centroids(X)
        weights = weights_for(sample_weight, len(rows), centroids.dtype)
        with self._engine() as engine:
            return engine.predict(as_stored(rows), weights, centroids, metric_named(self.metric))

    def _seed(self) -> int:
        """An integer is the command's --seed."""
        if isinstance(self.random_state, int | np.integer) and 0 <= self.random_state < 2**64:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**63, dtype=np.int64))

    def _starts(self, rows: NDArray[Any], settings: FitSettings) -> Iterator[NDArray[Any]]:
        """For each call of the core, the given centroids or none. Sets the method and starts."""
        dtype = np.promote_types(rows.dtype, np.float32)
        named = isinstance(self.init, str)
        if isinstance(self.n_init, str) and self.n_init != "auto":
            raise ValueError(f"n_init must be 'auto' or an integer, not {self.n_init!r}")
        chancy = callable(self.init) or (named and self.init == "random")
        usual = self._chancy_starts if chancy else 1
        starts = usual if isinstance(self.n_init, str) else count(self.n_init, "n_init")
        settings.labels |= starts > 1
        if isinstance(self.init, str):
            if self.init not in _INITS:
                raise ValueError(f"init must be one of {list(_INITS)}, an array or a function")
            settings.init, settings.starts = _INITS[self.init], starts
            yield rows[:0].astype(dtype)
        elif callable(self.init):
            draws = check_random_state(self.random_state)
            for _ in range(starts):
                start = self.init(laid_out(rows, dtype), self.n_clusters, random_state=draws)
                yield laid_out(check_array(start), dtype)
        else:
            if starts > 1:
                warnings.warn(
                    "given centroids make one start, whatever n_init is", RuntimeWarning, 4
                )
            yield laid_out(check_array(unwrapped(self.init)), dtype)
