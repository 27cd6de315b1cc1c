"""Every job beside another build of coexec, such as the last release."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from harness import BUILD, Run, Settings, contender, print_table
from jobs import CPU, base_and_queries, random_floats
from workloads import SMALL, Workload, generate

Job = tuple[str, Sequence[object], Callable[[Run], float]]


def running(run: Run) -> float:
    return run.seconds


def fit(path: Path, shape: Workload) -> list[object]:
    return ["kmeans", path, "-k", shape.k, "--init", "first", "--iterations", shape.iterations]


def jobs(settings: Settings) -> Iterator[Job]:
    """Each is to be run before the next is asked for, which replaces its files."""
    device = ("--device", settings.device, "--split", 100)
    for name, shape in settings.workloads.items():
        path = settings.save(generate(shape))
        yield f"k-means, {name}", [*fit(path, shape), *CPU], running

    shape = SMALL["cell"]
    points = generate(shape)
    path = settings.save(points)
    yield "cell with every default", ["kmeans", path, "-k", shape.k, *CPU], running
    yield "cell with --no-prune", [*fit(path, shape), "--no-prune", *CPU], running
    yield "cell on the device", [*fit(path, shape), *device], running
    path = settings.save(points.astype(np.float64))
    yield "cell in float64", [*fit(path, shape), *CPU], running

    files = base_and_queries(settings, 100_000, 80, 5000)
    yield "Neighbours, 100k x 80, 5k queries", ["knn", *files, "-k", 10, *CPU], running
    files = base_and_queries(settings, 20_000, 24, 2000)
    yield "20k x 24, 2k queries, on the device", ["knn", *files, "-k", 10, *device], running

    path = settings.save(generate(Workload(200_000, 32, 100, 0)))
    yield "Outliers, 200k x 32", ["outliers", path, "-k", 40, "--top", 10, *CPU], running

    yield "Sorting 100M float32", ["sort", random_floats(settings, 100_000_000), *CPU], running
    yield "1M on the device", ["sort", random_floats(settings, 1_000_000), *device], running

    path = settings.folder / "data.csv"
    np.savetxt(path, points, fmt="%.7g", delimiter=",")
    words = ["kmeans", path, "-k", 1, "--iterations", 0]
    yield "Reading cell as CSV", words, lambda run: float(run.report["seconds"]["load"])

    words = ["kmeans", settings.save(points[:1000]), "-k", 10]
    yield "A whole process on 1,000 rows", words, lambda run: run.process_seconds


def baseline(settings: Settings) -> None:
    """every job against the command in --baseline, and that against itself for the noise"""

    def rows() -> Iterator[Sequence[object]]:
        commands = (settings.baseline, BUILD / "coexec", settings.baseline)
        for name, words, seconds_of in jobs(settings):
            field = [contender(command, *words, "--json") for command in commands]
            rounds = [[seconds_of(run()) for run in field] for _ in range(max(7, settings.repeats))]
            # The first round builds the OpenCL programs.
            old, new, again = map(statistics.median, zip(*rounds[1:], strict=True))
            yield [name, old, new, f"{new / old:.2f}", f"{again / old:.2f}"]

    header = ["Job", "Baseline", "This build", "Ratio", "Baseline again / baseline"]
    print_table("Median seconds beside the baseline", header, rows())
