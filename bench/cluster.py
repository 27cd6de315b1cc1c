"""k-means across two ranks, and within a limit on memory."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence

from harness import BUILD, Contender, Settings, contender, print_table, race
from workloads import FULL, SMALL, generate

Rows = Iterator[Sequence[object]]


TCP = ("--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo")


def on_cores(cores: Sequence[int], *words: object, flags: Sequence[str] = ()) -> Contender:
    """One rank on each."""
    command: list[object] = [
        "mpirun",
        "--allow-run-as-root",
        "--oversubscribe",
        "--bind-to",
        "none",
        *flags,
    ]
    for core in cores:
        command += ["-n", 1, "taskset", "-c", core, BUILD / "coexec", *words, "--json", ":"]
    return contender(*command[:-1])


def two_ranks(settings: Settings) -> Rows:
    shape = SMALL["beowulf"]
    first, second, *_ = sorted(os.sched_getaffinity(0))
    fit = [
        "kmeans",
        settings.save(generate(shape)),
        "-k",
        shape.k,
        "--init",
        "first",
        "--device",
        "none",
    ]
    repeats = max(3, settings.repeats)
    field = {
        str(cores): on_cores(cores, *fit, "--iterations", shape.iterations)
        for cores in ([first], [first, second])
    }
    one, two = (run.seconds for run in race(field, repeats).values())
    yield ["beowulf: two one-thread ranks against one", f"{one / two:.2f}x"]
    yield ["one core's rows a second", f"{shape.rows * shape.iterations / one:.3g}"]

    with subprocess.Popen(
        ["taskset", "-c", str(second), sys.executable, "-c", "while True: pass"]
    ) as hog:
        try:
            races = {
                iterations: race(
                    {
                        str(cores): on_cores(cores, *fit, "--iterations", iterations)
                        for cores in ([first], [second], [first, second])
                    },
                    repeats,
                )
                for iterations in (shape.iterations, 100)
            }
        finally:
            hog.kill()
    for iterations, runs in races.items():
        fast, slow, both = runs.values()
        rate = 1 / both.seconds / (1 / fast.seconds + 1 / slow.seconds)
        held = " and ".join(str(rank["rows"]) for rank in both.report["ranks"])
        yield [
            f"one rank at {fast.seconds / slow.seconds:.2f} of the speed, {iterations} iterations: "
            "rate / summed rates",
            f"{rate:.2f}, ending with {held} rows",
        ]


def exchange(settings: Settings) -> Rows:
    """With so few rows, an iteration is all fixed costs."""
    shape = SMALL["beowulf"]._replace(rows=1000, iterations=500)
    fit = ["kmeans", settings.save(generate(shape)), "-k", shape.k, "--init", "first"]
    fit += ["--iterations", shape.iterations, "--device", "none"]
    both = on_cores(sorted(os.sched_getaffinity(0))[:2], *fit, flags=TCP)
    (run,) = race({"tcp": both}, max(3, settings.repeats)).values()
    times = run.report["ranks"][0]["seconds"]
    yield [
        "an iteration on 1,000 rows over loopback TCP: computing, exchanging",
        ", ".join(f"{1e3 * times[part] / shape.iterations:.2f} ms" for part in ("compute", "wait")),
    ]


def limited(settings: Settings) -> Rows:
    shape = FULL["apgas"]
    path = settings.save(generate(shape))
    limit = path.stat().st_size // 4
    fit = [
        BUILD / "coexec",
        "kmeans",
        path,
        "-k",
        shape.k,
        "--init",
        "first",
        "--iterations",
        shape.iterations,
        "--device",
        "none",
        "--json",
    ]
    models = [settings.folder / name for name in ("free.json", "limited.json")]
    free = contender(*fit, "--model", models[0])()
    held = contender(*fit, "--model", models[1], "--host-memory", limit)()
    for name, run in (("no limit", free), (f"--host-memory {limit >> 20}M", held)):
        yield [
            f"apgas at full size, {name}",
            f"{run.seconds:.1f} s, peak {run.report['peak_memory'] >> 20} MiB",
        ]
    yield ["the same model", models[0].read_bytes() == models[1].read_bytes()]


def cluster(settings: Settings) -> None:
    """two ranks against one, a slow rank, and a quarter of the memory"""
    rows = (row for part in (two_ranks, exchange, limited) for row in part(settings))
    print_table("Ranks and memory", ["Measure", "Result"], rows)
