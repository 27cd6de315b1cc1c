"""The scheduler on two real processors: one CPU worker, and one thread of PoCL or a GPU."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial

from harness import BUILD, Contender, Run, Settings, coexec, contender, print_table, race
from workloads import SMALL, Workload, generate

ONE_THREAD = {"POCL_MAX_PTHREAD_COUNT": "1"}
LOOPS = BUILD / "bench" / "bench_loops"
SHARES = [str(share) for share in range(0, 101, 10)]
Rows = Iterator[Sequence[object]]


def split_sweep(settings: Settings) -> Rows:
    shape = SMALL["hsa"]
    words = ["kmeans", settings.save(generate(shape)), "-k", shape.k, "--init", "first"]
    words += ["--iterations", shape.iterations, "--kernel", "plain", "--threads", 1]
    words += ["--device", settings.device]
    field = {r: coexec(*words, "--split", r, environment=ONE_THREAD) for r in [*SHARES, "auto"]}
    runs = race(field, max(3, settings.repeats))
    times = {r: sum(each["seconds"] for each in run.report["passes"]) for r, run in runs.items()}
    best = min(SHARES, key=times.__getitem__)
    yield [
        f"hsa: auto's time / that of the best fixed share ({best}%)",
        times["auto"] / times[best],
    ]
    yield ["hsa: the device's speed / one worker's", times["0"] / times["100"]]


def compute_bound(settings: Settings) -> Rows:
    field = {
        r: contender(LOOPS, settings.device, "compute", r, 30, environment=ONE_THREAD)
        for r in ("0", "100", "auto")
    }
    cpu, device, both = (run.seconds for run in race(field, max(3, settings.repeats)).values())
    yield [
        "compute-bound: auto's rate / the sum of the sides' own",
        1 / both / (1 / cpu + 1 / device),
    ]
    yield ["compute-bound: time saved against the device alone", f"{1 - both / device:.1%}"]


def with_core_taken(device: str, split: str) -> Run:
    """Halfway, the worker is left one core, which it must share with two busy processes."""
    taken, *others = sorted(os.sched_getaffinity(0))
    busy = f"import os; os.sched_setaffinity(0, [{taken}]); input()\nwhile True: pass"
    hogs = [subprocess.Popen([sys.executable, "-c", busy], stdin=subprocess.PIPE) for _ in range(2)]
    try:
        with subprocess.Popen(
            [LOOPS, device, "compute", split, "40"],
            env=os.environ | ONE_THREAD,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as loop:
            assert loop.stderr is not None
            loop.stderr.readline()
            for thread in map(int, os.listdir(f"/proc/{loop.pid}/task")):
                os.sched_setaffinity(thread, [taken] if thread == loop.pid else others)
            for hog in hogs:
                assert hog.stdin is not None
                hog.stdin.write(b"\n")
                hog.stdin.close()
            seconds = json.loads(loop.communicate()[0])["seconds"]
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
    return Run(seconds, seconds, {})


def stolen_core(settings: Settings) -> Rows:
    field = {r: partial(with_core_taken, settings.device, r) for r in [*SHARES, "auto"]}
    runs = race(field, settings.repeats)
    best = min(SHARES, key=lambda r: runs[r].seconds)
    measure = f"a core taken halfway: auto's time / that of the best fixed share ({best}%)"
    yield [measure, runs["auto"].seconds / runs[best].seconds]


def cold_start(settings: Settings) -> Rows:
    for rows, k in ((1000, 10), (100_000, 10), (1_000_000, 10), (1_000_000, 500)):
        words = ["kmeans", settings.save(generate(Workload(rows, 34, k, 0))), "-k", k]
        field = [coexec(*words, "--max-iter", 50, *more) for more in ([], ["--device", "none"])]
        rounds = [[run().process_seconds for run in field] for _ in range(5)]
        usual, alone = map(min, zip(*rounds, strict=True))
        measure = f"{rows} rows, k={k}, whole process: default flags, --device none"
        yield [measure, f"{1e3 * usual:.1f} ms, {1e3 * alone:.1f} ms"]


def empty_pass(settings: Settings) -> Rows:
    run = contender(LOOPS, settings.device, "empty", environment=ONE_THREAD)()
    bare = run.report["bare"]
    yield [f"an empty pass / a bare launch and wait ({1e6 * bare:.0f} us)", run.seconds / bare]


def examples(settings: Settings) -> Rows:
    def program(name: str, *words: str) -> Contender:
        more = (f"device={settings.device}", "threads=1")
        return contender(
            "env",
            "-C",
            settings.folder,
            BUILD / "examples" / name,
            *words,
            *more,
            environment=ONE_THREAD,
        )

    for name in ("nbody_after", "mandelbrot", "heat"):
        field = {r: program(name, f"split={r}") for r in ("0", "100", "auto")}
        if name == "nbody_after":
            field["plain"] = program("nbody_before")
        cpu, device, both, *plain = (
            run.seconds for run in race(field, max(3, settings.repeats)).values()
        )
        yield [
            f"{name}: auto's rate / the sum of the sides' own",
            1 / both / (1 / cpu + 1 / device),
        ]
        yield [f"{name}: auto's rate / the better side's", min(cpu, device) / both]
        if plain:
            step = f"{1e3 * plain[0] / 30:.0f} ms"
            yield [f"a {step} kernel at split 100 / without coexec", f"{device / plain[0]:.3f}"]


def embedding(settings: Settings) -> None:
    """the examples, on one CPU worker and the device"""
    print_table(
        f"Examples with device {settings.device}", ["Measure", "Result"], examples(settings)
    )


def sharing(settings: Settings) -> None:
    """the automatic split against fixed ones, and the runtime's own costs"""
    parts = (split_sweep, compute_bound, stolen_core, cold_start, empty_pass)
    rows = (row for part in parts for row in part(settings))
    print_table(f"Sharing with device {settings.device}", ["Measure", "Result"], rows)
