"""scikit-learn's KMeans, on coexec."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ._centroids import Centroids
from ._core import FitSettings
from ._engines import count, switch


class KMeans(Centroids):
    """k-means that gives the same bits on any hardware.

    It has the parameters, attributes and methods of `sklearn.cluster.KMeans`, and these.

    Parameters
    ----------
    init : also "k-means||", "first", or "auto", which is the command's default.
    metric : "euclidean", or "cosine" to scale rows and centroids to unit length.
    refine : after the best start, split and merge clusters while that lowers the inertia.
    hierarchical : fit coarse clusters, then clusters within them. Much faster for many clusters.
    max_size : the most rows that `fit` gives one cluster. `predict` takes no account of it.
    device : "auto", "none", or a position in `coexec.devices()` or part of a name.
    split : "auto", "queue", or the devices' share in percent.
    n_threads : CPU workers. None is all the cores allowed.

    Attributes
    ----------
    passes_ : a dict for each pass over the data, with its time and the devices' share.
    mean_, scale_ : only after `load` of a model that was fitted with --standardize. Rows are scaled
        by them, and `cluster_centers_` are in the scaled units.
    """

    # For one that was pickled before these were parameters.
    refine = False
    hierarchical = False
    max_size: int | None = None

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
        refine: bool = False,
        hierarchical: bool = False,
        max_size: int | None = None,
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
        self.refine = refine
        self.hierarchical = hierarchical
        self.max_size = max_size
        self.device = device
        self.split = split
        self.n_threads = n_threads

    def _settings(self) -> FitSettings:
        settings = super()._settings()
        if self.algorithm not in ("lloyd", "elkan"):
            raise ValueError(f"algorithm must be 'lloyd' or 'elkan', not {self.algorithm!r}")
        settings.refine = switch(self.refine, "refine")
        settings.hierarchical = switch(self.hierarchical, "hierarchical")
        settings.max_size = 0 if self.max_size is None else count(self.max_size, "max_size")
        return settings
