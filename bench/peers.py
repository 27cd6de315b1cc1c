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


def coexec(path: str, k: str, iterations: str) -> Report:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "build" / "python"))
    from coexec import KMeans

    return fit(KMeans, path, k, iterations, random_state=0, device="none")


def small_fit(name: str, path: str) -> Report:
    """The median of many, with the defaults."""
    times = sorted(globals()[name](path, "3", "0")["seconds"] for _ in range(201))
    return {"seconds": times[100]}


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


def inertia_of(points: Any, centroids: Any) -> float:
    from faiss import knn

    return float(knn(points, centroids, 1)[0].sum(dtype=np.float64))


def superkmeans(path: str, k: str, iterations: str, inertia: str = "") -> Report:
    """It picks its own random rows, and gives no labels. Its inertia is found only if asked for."""
    from superkmeans import SuperKMeans

    points = np.load(path)
    model = SuperKMeans(
        int(k),
        points.shape[1],
        hierarchical=False,
        iters=int(iterations),
        sampling_fraction=1.0,
        max_points_per_cluster=len(points),
        early_termination=False,
    )
    seconds, centroids = timed(lambda: model.train(points))
    return {"seconds": seconds, "inertia": inertia_of(points, centroids) if inertia else 0}


def faiss_superkmeans(path: str, k: str, iterations: str, inertia: str = "") -> Report:
    """Likewise."""
    from faiss import SuperKmeans

    points = np.load(path)
    model = SuperKmeans(
        points.shape[1], int(k), niter=int(iterations), max_points_per_centroid=len(points)
    )
    seconds, _ = timed(lambda: model.train(points))
    return {"seconds": seconds, "inertia": inertia_of(points, model.centroids) if inertia else 0}


def faiss_knn(base: str, queries: str, k: str) -> Report:
    from faiss import knn

    rows, asked = np.load(base), np.load(queries)
    return {"seconds": timed(lambda: knn(asked, rows, int(k)))[0]}


def faiss_range(base: str, queries: str, radius: str) -> Report:
    from faiss import IndexFlatL2

    rows, asked = np.load(base), np.load(queries)
    index = IndexFlatL2(rows.shape[1])
    index.add(rows)
    seconds, (_, _, found) = timed(lambda: index.range_search(asked, float(radius) ** 2))
    return {"seconds": seconds, "pairs": len(found)}


def sklearn_knn(base: str, queries: str, k: str) -> Report:
    from sklearn.neighbors import NearestNeighbors

    rows, asked = np.load(base), np.load(queries)
    search = NearestNeighbors(n_neighbors=int(k), algorithm="brute")
    return {"seconds": timed(lambda: search.fit(rows).kneighbors(asked))[0]}


def kd_tree(path: str, k: str) -> Report:
    """Each row's neighbours, on every core."""
    from sklearn.neighbors import NearestNeighbors

    rows = np.load(path)
    search = NearestNeighbors(n_neighbors=int(k), algorithm="kd_tree", n_jobs=-1)
    return {"seconds": timed(lambda: search.fit(rows).kneighbors())[0]}


def sklearn_outliers(path: str, k: str) -> Report:
    from sklearn.neighbors import NearestNeighbors

    rows = np.load(path)
    search = NearestNeighbors(n_neighbors=int(k), algorithm="brute")
    seconds, (distances, _) = timed(lambda: search.fit(rows).kneighbors())
    return {"seconds": seconds, "strongest": int(distances[:, -1].argmax())}


def numpy_sort(path: str) -> Report:
    values = np.load(path)
    return {"seconds": timed(lambda: np.sort(values))[0]}


def numpy_argsort(path: str) -> Report:
    values = np.load(path)
    return {"seconds": timed(lambda: np.argsort(values, kind="stable"))[0]}


def once_warm(work: Callable[[], object]) -> Report:
    """The best of three, after a call that compiles the kernels. `work` waits for its result."""
    work()
    return {"seconds": min(timed(work)[0] for _ in range(3))}


def padded_halves(path: str) -> Any:
    """On the GPU. Triton's kernels want 16 or 64 columns, or more."""
    import torch

    points = np.load(path)
    dims = points.shape[1]
    if dims <= 64:
        points = np.pad(points, ((0, 0), (0, (16 if dims <= 16 else 64) - dims)))
    return torch.from_numpy(points).cuda().half()[None]


def flash_fit(fit_rows: Callable[..., Any], path: str, k: str, iterations: str) -> Report:
    import torch

    rows = padded_halves(path)

    def work() -> Any:
        start = rows[:, : int(k)].clone()
        centroids = fit_rows(rows, int(k), max_iters=int(iterations), init_centroids=start)[1]
        torch.cuda.synchronize()
        return centroids

    centroids = work()[0].float()
    nearest = (torch.cdist(some.float(), centroids).amin(1) for some in rows[0].split(65536))
    inertia = sum(float(each.double().square().sum()) for each in nearest)
    return once_warm(work) | {"inertia": inertia}


def flash_kmeans(path: str, k: str, iterations: str) -> Report:
    from flash_kmeans import batch_kmeans_Euclid

    return flash_fit(batch_kmeans_Euclid, path, k, iterations)


def flashlib(path: str, k: str, iterations: str) -> Report:
    from flashlib import flash_kmeans

    return flash_fit(flash_kmeans, path, k, iterations)


def flashlib_knn(base: str, queries: str, k: str) -> Report:
    from flashlib import flash_knn

    rows, asked = padded_halves(base), padded_halves(queries)
    return once_warm(lambda: flash_knn(asked, rows, int(k))[1].cpu())


def torch_knn(base: str, queries: str, k: str) -> Report:
    import torch

    rows, asked = (torch.from_numpy(np.load(path)).cuda() for path in (base, queries))
    batches = asked.split(1000)
    return once_warm(
        lambda: [
            torch.cdist(some, rows).topk(int(k), largest=False).indices.cpu() for some in batches
        ]
    )


def cupy_sort(path: str) -> Report:
    import cupy

    values = np.load(path)
    return once_warm(lambda: cupy.sort(cupy.asarray(values)).get())


def pandas(path: str) -> Report:
    from pandas import read_csv

    return {"seconds": timed(lambda: read_csv(path, header=None))[0]}


def pyarrow_read(path: str) -> Report:
    """Only the numbers, into one array of rows."""
    import pandas  # noqa: F401  # pyarrow imports it on first use.
    import pyarrow.dataset
    import pyarrow.parquet

    flat = "embedding" not in pyarrow.dataset.dataset(path).schema.names

    def read() -> object:
        if flat:
            return np.column_stack(pyarrow.parquet.read_table(path).columns)
        lists = pyarrow.parquet.read_table(path, columns=["embedding"]).column(0)
        parts = [chunk.flatten().to_numpy() for chunk in lists.chunks]
        return (parts[0] if len(parts) == 1 else np.concatenate(parts)).reshape(len(lists), -1)

    return {"seconds": timed(read)[0]}


def peak_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:]) | {"peak_memory": peak_bytes()}))
