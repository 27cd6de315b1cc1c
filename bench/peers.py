"""Runs one peer once, and prints JSON: `peers.py NAME ARGUMENTS...`.

Data is loaded, and the peer imported, before the clock starts.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

Report = dict[str, float]
Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def fit(estimator: Any, path: str, k: str, iterations: str, **options: object) -> Report:
    points = np.load(path)
    if int(iterations) > 0:
        options |= {"init": points[: int(k)].copy(), "max_iter": int(iterations), "tol": 0}
    seconds, model = timed(lambda: estimator(int(k), n_init=1, **options).fit(points))
    return {"seconds": seconds, "inertia": float(model.inertia_), "iterations": int(model.n_iter_)}


def lloyd(path: str, k: str, iterations: str, seed: str = "0") -> Report:
    """With no iterations given, every setting is the default."""
    from sklearn.cluster import KMeans

    return fit(KMeans, path, k, iterations, random_state=int(seed))


def elkan(path: str, k: str, iterations: str) -> Report:
    from sklearn.cluster import KMeans

    return fit(KMeans, path, k, iterations, algorithm="elkan")


def intelex(path: str, k: str, iterations: str) -> Report:
    from sklearnex.cluster import KMeans

    return fit(KMeans, path, k, iterations)


def faiss(path: str, k: str, iterations: str) -> Report:
    from faiss import Kmeans

    points = np.load(path)
    model = Kmeans(points.shape[1], int(k), niter=int(iterations), max_points_per_centroid=2**30)

    def fit_and_label() -> Any:
        model.train(points, init_centroids=points[: int(k)].copy())
        return model.index.search(points, 1)[0]

    seconds, distances = timed(fit_and_label)
    inertia = float(distances.sum(dtype=np.float64))
    return {"seconds": seconds, "inertia": inertia, "iterations": len(model.obj)}


def pandas(path: str) -> Report:
    from pandas import read_csv

    return {"seconds": timed(lambda: read_csv(path, header=None))[0]}


def peak_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:]) | {"peak_memory": peak_bytes()}))
