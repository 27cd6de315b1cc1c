"""Exact k-means, nearest neighbours, outliers and sorting, on the CPU and GPUs at once."""

from typing import TYPE_CHECKING

from ._core import Error
from ._core import version as __version__
from ._functions import Device, Neighbours, Outliers, argsort, devices, knn, outliers, sort

if TYPE_CHECKING:
    from ._kmeans import KMeans

__all__ = [
    "Device",
    "Error",
    "KMeans",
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
    # Importing scikit-learn takes a second, and only KMeans needs it.
    if name != "KMeans":
        raise AttributeError(f"module 'coexec' has no attribute {name!r}")
    from ._kmeans import KMeans

    return KMeans
