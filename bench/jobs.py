"""Nearest neighbours, outliers and sorting, beside their peers."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from harness import Settings, coexec, peer, print_table, race
from vectors import real_vectors
from workloads import Workload, generate

Rows = Iterator[Sequence[object]]
CPU = ("--device", "none")


def base_and_queries(settings: Settings, rows: int, dims: int, queries: int) -> tuple[Path, Path]:
    points = generate(Workload(rows + queries, dims, 100, 0))
    return settings.save(points[:rows], "base"), settings.save(points[rows:], "queries")


def random_floats(settings: Settings, count: int) -> Path:
    return settings.save(np.random.default_rng(0).random(count, dtype=np.float32))


def knn(settings: Settings) -> None:
    """nearest neighbours against faiss and scikit-learn"""

    def rows() -> Rows:
        for *shape, k in (
            (20_000, 24, 2000, 10),
            (100_000, 80, 5000, 10),
            (100_000, 80, 5000, 100),
            (1_000_000, 128, 5, 10),
        ):
            files = base_and_queries(settings, *shape)
            field = {"coexec": coexec("knn", *files, "-k", k, *CPU)}
            field |= {name: peer(name, *files, k) for name in ("faiss_knn", "sklearn_knn")}
            us, *them = (run.seconds for run in race(field, max(3, settings.repeats)).values())
            yield ["{} x {}, {} queries".format(*shape), k, us, *them, f"{min(them) / us:.1f}x"]

    print_table(
        "Seconds for a search",
        ["Shape", "k", "coexec", "faiss", "scikit-learn", "Speed-up"],
        rows(),
    )

    def against(rival: str, *files: Path, k: int) -> list[object]:
        field = {"coexec": coexec("knn", *files, "-k", k, *CPU), rival: peer(rival, *files, k)}
        us, them = race(field, max(3, settings.repeats)).values()
        return [k, us.seconds, them.seconds, f"{them.seconds / us.seconds:.1f}x"]

    def special_rows() -> Rows:
        path = settings.save(generate(Workload(400_000, 3, 100, 0)))
        yield ["400000 x 3, itself; a k-d tree", *against("kd_tree", path, k=8)]
        for name in ("sentences", "tokens"):
            vectors = np.load(real_vectors(name))
            files = settings.save(vectors[5000:], "base"), settings.save(vectors[:5000], "queries")
            yield [f"{name}, 5000 queries; faiss", *against("faiss_knn", *files, k=10)]

    header = ["Data; peer", "k", "coexec", "Peer", "Speed-up"]
    print_table("Seconds for a search of narrow and of real rows", header, special_rows())


def outliers(settings: Settings) -> None:
    """the top 10 by the 40th neighbour, against scikit-learn's full search"""
    points = generate(Workload(2_000_000, 32, 100, 0))
    small, large = settings.save(points[:200_000], "small"), settings.save(points, "large")
    top = ("-k", 40, "--top", 10, *CPU)
    field = {
        "kth": coexec("outliers", small, *top),
        "mean": coexec("outliers", small, *top, "--score", "mean"),
        "large": coexec("outliers", large, *top),
    }
    kth, mean, tenfold = race(field, settings.repeats).values()
    full = peer("sklearn_outliers", small, 40)()
    same = full.report["strongest"] == kth.report["outliers"][0]["row"]
    header = [
        "Shape",
        "coexec",
        "--score mean",
        "scikit-learn",
        "Speed-up",
        "Same top row",
        "Ten times the rows",
    ]
    row = [
        "200000 x 32",
        kth.seconds,
        mean.seconds,
        full.seconds,
        f"{full.seconds / kth.seconds:.0f}x",
        same,
        f"{tenfold.seconds / kth.seconds:.1f}x",
    ]
    print_table("Seconds to find outliers", header, [row])


def sort(settings: Settings) -> None:
    """sorting against NumPy"""

    def rows() -> Rows:
        for count, rival, flags in (
            (100_000_000, "numpy_sort", []),
            (10_000_000, "numpy_argsort", ["--indices", settings.folder / "order.npy"]),
        ):
            path = random_floats(settings, count)
            field = {"coexec": coexec("sort", path, *flags, *CPU), "numpy": peer(rival, path)}
            us, them = (run.seconds for run in race(field, max(3, settings.repeats)).values())
            yield [
                f"{'stable indices' if flags else 'values'} of {count} float32",
                us,
                them,
                f"{them / us:.1f}x",
            ]

    print_table("Seconds to sort", ["Job", "coexec", "NumPy", "Speed-up"], rows())
