"""Exact k-means, nearest neighbours, outliers and sorting, on the CPU and GPUs at once."""

import importlib
from typing import TYPE_CHECKING

from ._core import Error
from ._core import version as __version__
from ._functions import Device, Neighbours, Outliers, argsort, devices, knn, outliers, sort

if TYPE_CHECKING:
    from ._kmeans import KMeans
    from ._minibatch import MiniBatchKMeans
    from ._neighbors import NearestNeighbors

__all__ = [
    "Device",
    "Error",
    "KMeans",
    "MiniBatchKMeans",
    "NearestNeighbors",
    "Neighbours",
    "Outliers",
    "__version__",
    "argsort",
    "devices",
    "knn",
    "outliers",
    "sort",
]


def __getattr__(name: str) -> object:
    # Importing scikit-learn takes a second, and only the estimators need it.
    module = {
        "KMeans": "._kmeans",
        "MiniBatchKMeans": "._minibatch",
        "NearestNeighbors": "._neighbors",
    }.get(name)
    if module is None:
        raise AttributeError(f"module 'coexec' has no attribute {name!r}")
    return getattr(importlib.import_module(module, __name__), name)
