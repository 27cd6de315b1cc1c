"""scikit-learn's MiniBatchKMeans, on coexec."""

import numbers
import warnings
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar

from ._centroids import Centroids, as_stored, weights_for
from ._core import FitSettings
from ._engines import count, laid_out, switch


class MiniBatchKMeans(Centroids):
    """k-means by mini-batches, which gives the same bits on any hardware.

    It has the parameters, attributes and methods of `sklearn.cluster.MiniBatchKMeans`, and those
    that `coexec.KMeans` adds, but for `refine`, `hierarchical` and `max_size`. It stops, and
    replaces starved centroids, by rules of its own, which have no settings.

    Parameters
    ----------
    max_no_improvement : None runs all `max_iter` epochs. Any number stops early.
    reassignment_ratio : 0 replaces no centroids. Any other number does.
    tol : not used.
    n_init : each start is a whole fit, and the least inertia wins.
    compute_labels : if False, there is no `labels_`. `inertia_` is then 0 after `fit`, and after
        `partial_fit` that of the batch before the centroids moved.
    """

    _chancy_starts = 3

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | ArrayLike | Callable[..., ArrayLike] = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: int | np.random.RandomState | None = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        metric: str = "euclidean",
        device: str | int = "auto",
        split: str | float = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.metric = metric
        self.device = device
        self.split = split
        self.n_threads = n_threads

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Finds the centroids from batches of the rows, which may be a `numpy.memmap`."""
        super().fit(X, y, sample_weight)
        if not self.compute_labels:
            del self.labels_
            self.inertia_, self._rms_distance = 0.0, np.nan
        return self

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> NDArray[np.int32]:
        """Fits, and returns each row's nearest centroid."""
        self.fit(X, sample_weight=sample_weight)
        return np.asarray(self.labels_) if self.compute_labels else self.predict(X)

    def partial_fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Moves the centroids by one batch. The first also seeds them."""
        settings = self._settings()
        if hasattr(self, "cluster_centers_"):
            rows, centroids = self._rows_and_centroids(X)
            weights = weights_for(sample_weight, len(rows), centroids.dtype)
            batches, seen = getattr(self, "n_steps_", 0), getattr(self, "_counts", [])
            if batches == 0:
                warnings.warn(
                    "these centroids did not come from mini-batches, so they have no weight, "
                    "and move all the way to this batch's means",
                    RuntimeWarning,
                    2,
                )
        else:
            rows, weights = self._first_rows(X, sample_weight)
            settings.seed = self._seed()
            centroids, batches, seen = next(self._starts(rows, settings)), 0, []
        with self._engine() as engine:
            fit = engine.partial_fit(
                as_stored(rows), weights, centroids, batches, laid_out(seen, np.float64), settings
            )
            centroids, labels, inertia = fit[:3]
            if self.compute_labels:
                labels, inertia = engine.predict(
                    as_stored(rows), weights, centroids, settings.metric
                )
            self.passes_ = engine.take_passes()
        self.cluster_centers_, self.labels_, self.inertia_ = centroids, labels, inertia
        self._keep_seen(*fit[5:])
        self._rms_distance = np.nan
        self._n_features_out = settings.k
        if not self.compute_labels:
            del self.labels_
        return self

    def _settings(self) -> FitSettings:
        settings = super()._settings()
        settings.batch = count(self.batch_size, "batch_size")
        settings.labels = switch(self.compute_labels, "compute_labels")
        if self.init_size is not None:
            settings.seeding_rows = count(self.init_size, "init_size")
            if settings.seeding_rows < settings.k:
                warnings.warn("init_size is below n_clusters, and is not used", RuntimeWarning, 4)
        if self.max_no_improvement is None:
            settings.iterations = settings.max_iterations
        else:
            count(self.max_no_improvement, "max_no_improvement", 0)
        ratio = check_scalar(self.reassignment_ratio, "reassignment_ratio", numbers.Real, min_val=0)
        settings.replaces_starved = bool(ratio > 0)
        return settings

    def _keep_seen(self, batches: int, weights: NDArray[np.float64]) -> None:
        self.n_steps_, self._counts = batches, weights
