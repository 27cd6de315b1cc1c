"""Data that defeats filters: the default path against the definition alone."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from harness import Settings, coexec, print_table, race
from jobs import CPU
from numpy.typing import NDArray

Values = NDArray[np.float64]
Maker = Callable[[np.random.Generator, int, int], Values]


def heavy_tails(rng: np.random.Generator, rows: int, dims: int) -> Values:
    return rng.lognormal(0, 3, (rows, dims))


def coded(rng: np.random.Generator, rows: int, dims: int) -> Values:
    values = rng.standard_normal((rows, dims))
    values[rng.random(rows) < 0.1, 0] = 9999999
    return values


def tight_and_far(rng: np.random.Generator, rows: int, dims: int) -> Values:
    centres = 1e5 * rng.standard_normal((8, dims))
    return centres[rng.integers(8, size=rows)] + rng.standard_normal((rows, dims))


def few_values(rng: np.random.Generator, rows: int, dims: int) -> Values:
    """Full of ties."""
    return (rng.random((rows, dims)) < min(0.5, 4 / dims)).astype(np.float64)


def uniform(rng: np.random.Generator, rows: int, dims: int) -> Values:
    return rng.random((rows, dims))


KINDS: tuple[Maker, ...] = (heavy_tails, coded, tight_and_far, few_values, uniform)
SHAPES = ((200_000, 1, 4000), (200_000, 8, 200), (100_000, 32, 10), (30_000, 256, 200))


def jobs(settings: Settings, values: Values, k: int) -> Iterator[tuple[Path | str | int, ...]]:
    path = settings.save(values.astype(np.float32))
    queries = settings.save(values[-2500:].astype(np.float32), "queries")
    yield "kmeans", path, "-k", k, "--init", "first", "--iterations", 10
    yield "kmeans", path, "-k", min(k, 200), "--init", "kmeans++", "--iterations", 0
    yield "knn", path, queries, "-k", 10
    yield "knn", path, queries, "-k", 300
    yield "outliers", path, "-k", 10


def cliffs(settings: Settings) -> None:
    """every job on heavy tails, codes, far clusters and ties, against --kernel plain"""

    def speed_up(words: Sequence[object]) -> str:
        field = {name: coexec(*words, "--kernel", name, *CPU) for name in ("auto", "plain")}
        usual, plain = race(field, max(3, settings.repeats)).values()
        return f"{plain.seconds / usual.seconds:.2f}"

    def rows() -> Iterator[Sequence[object]]:
        for make in KINDS:
            for count, dims, k in SHAPES:
                values = make(np.random.default_rng(0), count, dims)
                yield [make.__name__, f"{count} x {dims}", k] + [
                    speed_up(words) for words in jobs(settings, values, k)
                ]

    header = ["Data", "Shape", "k", "Lloyd", "k-means++", "Neighbours", "300 of them", "Outliers"]
    print_table("The default's speed over that of --kernel plain", header, rows())
