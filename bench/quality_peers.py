"""As peers.py, for the contenders whose clusters are judged."""

import json
import statistics
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from peers import Report, timed

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "build" / "python"))


def estimator(name: str, k: int, seed: int) -> Any:
    if name == "bkmeans":
        from bkmeans import BKMeans

        return BKMeans(n_clusters=k, random_state=seed)
    if name == "sklearn_batches":
        from sklearn.cluster import MiniBatchKMeans

        return MiniBatchKMeans(k, random_state=seed)
    import coexec

    if name == "batches":
        return coexec.MiniBatchKMeans(k, random_state=seed, device="none")
    starts = 10 if name == "ten_starts" else 1
    return coexec.KMeans(
        k, n_init=starts, refine=name == "refine", random_state=seed, device="none"
    )


def finds_all(centroids: Any, truth: Any) -> bool:
    """Fränti's centroid index is 0: each of either set is the nearest to one of the other."""
    distances = ((centroids[:, None] - truth[None]) ** 2).sum(axis=2)
    return all(len(set(distances.argmin(axis))) == len(truth) for axis in (0, 1))


def seeds(name: str, path: str, k: str, count: str, truth: str = "") -> Report:
    """The means over so many seeds, after a small fit that starts the threads."""
    points = np.load(path)
    estimator(name, 2, 0).fit(points[:1000])
    times, inertias, found = [], [], 0
    for seed in range(int(count)):
        model = estimator(name, int(k), seed)
        times.append(timed(partial(model.fit, points))[0])
        inertias.append(float(model.inertia_))
        found += bool(truth) and finds_all(model.cluster_centers_, np.loadtxt(truth))
    return {"seconds": statistics.mean(times), "inertia": statistics.mean(inertias), "found": found}


def stream(name: str, path: str, k: str) -> Report:
    """One call of partial_fit for each 4,096 rows."""
    points = np.load(path)
    model = estimator(name, int(k), 0).set_params(compute_labels=False)
    batches = np.array_split(points, len(points) // 4096)
    seconds, _ = timed(lambda: [model.partial_fit(batch) for batch in batches])
    return {"seconds": seconds, "inertia": -float(model.score(points))}


def superkmeans(path: str, k: str, out: str) -> Report:
    """Its hierarchy, with its defaults, and then its exact labels."""
    from superkmeans import SuperKMeans

    points = np.load(path)
    model = SuperKMeans(int(k), points.shape[1], hierarchical=True)
    seconds, centroids = timed(lambda: model.train(points))
    np.save(out, centroids)
    return {"seconds": seconds, "labelling": timed(lambda: model.assign(points, centroids))[0]}


def judge(path: str, queries: str, centroids: str) -> Report:
    """A search of the nearest 1% of the clusters: its recall of 10, and the rows that it reads."""
    from faiss import knn

    points, asked, centres = np.load(path), np.load(queries), np.load(centroids)
    distances, labels = (each[:, 0] for each in knn(points, centres, 1))
    probed = knn(asked, centres, max(1, round(len(centres) / 100)))[1]
    wanted = labels[knn(asked, points, 10)[1]]
    sizes = np.bincount(labels, minlength=len(centres))
    return {
        "seconds": 0,
        "inertia": float(distances.sum(dtype=np.float64)),
        "recall": float((wanted[:, :, None] == probed[:, None]).any(axis=2).mean()),
        "read": float(sizes[probed].sum(axis=1).mean() / len(points)),
    }


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
