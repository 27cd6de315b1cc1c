"""The jobs on a GPU, beside FlashLib, flash-kmeans, PyTorch and CuPy where they can run."""

import hashlib
import importlib.util
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from harness import Contender, Run, Settings, coexec, peer, print_table, race
from jobs import base_and_queries, random_floats
from workloads import SMALL, Workload, generate

Rows = Iterator[Sequence[object]]


def installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def sides(settings: Settings, *words: object) -> dict[str, Contender]:
    named = (*words, "--device", settings.device)
    return {
        "CPU": coexec(*words, "--device", "none"),
        "device": coexec(*named, "--split", 100),
        "both": coexec(*named),
    }


def resident_milliseconds(run: Run) -> float:
    """From the end of the first pass, which uploads the data, to the end of the last iteration."""
    passes = [each for each in run.report["passes"] if each["loop"] == "assign"]
    ends = [each["start"] + each["seconds"] for each in (passes[0], passes[-1])]
    return float(1e3 * (ends[1] - ends[0]) / (len(passes) - 1))


def fit_words(path: Path, shape: Workload) -> list[object]:
    return ["kmeans", path, "-k", shape.k, "--init", "first", "--iterations", shape.iterations]


def same_bytes(settings: Settings, words: Sequence[object]) -> bool:
    model, labels = settings.folder / "model.json", settings.folder / "labels.npy"
    digests = set()
    for run in sides(settings, *words, "--model", model, "--labels", labels).values():
        run()
        digests.add(hashlib.sha256(model.read_bytes() + labels.read_bytes()).digest())
    return len(digests) == 1


def beside(ours: float, theirs: Sequence[float | None]) -> list[object]:
    ran = [each for each in theirs if each]
    return [ours, *(each or "not run" for each in theirs), min(ran) / ours if ran else ""]


def kmeans_rows(settings: Settings) -> Rows:
    for name, shape in settings.workloads.items():
        path = settings.save(generate(shape))
        words = fit_words(path, shape)
        same = same_bytes(settings, words)
        device = sides(settings, *words)["device"]
        ours = min((device() for _ in range(3)), key=resident_milliseconds)
        theirs = [
            peer(rival, path, shape.k, shape.iterations)() if installed(rival) else None
            for rival in ("flashlib", "flash_kmeans")
        ]
        times = [1e3 * run.seconds / shape.iterations if run else None for run in theirs]
        inertias = (run.report["inertia"] / ours.report["inertia"] for run in theirs if run)
        quality = ", ".join(f"{ratio:.3f}" for ratio in inertias)
        yield [name, *beside(resident_milliseconds(ours), times), quality, same]


def search_milliseconds(settings: Settings, base: Path, queries: Path) -> tuple[float, float]:
    """In the device's launches, and in the whole passes, which also upload the base."""
    trace = settings.folder / "trace.json"
    run = sides(settings, "knn", base, queries, "-k", 10, "--trace", trace)["device"]()
    events = json.loads(trace.read_text())["traceEvents"]
    launches = [each["dur"] for each in events if each["name"] == "neighbours" and each["pid"] > 2]
    return 1e-3 * sum(launches), 1e3 * sum(each["seconds"] for each in run.report["passes"])


def neighbour_rows(settings: Settings) -> Rows:
    scale = 1 if settings.full else 10
    base, queries = base_and_queries(settings, 1_000_000 // scale, 128, 10_000 // scale)
    rows = np.load(base)
    clusters = np.argmax(rows @ rows[:400].T - (rows[:400] ** 2).sum(axis=1) / 2, axis=1)
    by_cluster = settings.save(rows[np.argsort(clusters)], "sorted")
    for name, path in (("shuffled", base), ("sorted by cluster", by_cluster)):
        ours, passes = min(search_milliseconds(settings, path, queries) for _ in range(3))
        rival = peer("flashlib_knn", path, queries, 10)
        yield [
            name,
            *beside(ours, [1e3 * rival().seconds if installed("flashlib") else None]),
            passes,
        ]


def split_rows(settings: Settings) -> Rows:
    for name, shape in settings.workloads.items():
        points = generate(shape)
        words = fit_words(settings.save(points), shape)
        field = sides(settings, *words) | {"both": coexec(*words)}
        streaming = sides(settings, *words, "--device-memory", points.nbytes // 4)
        field |= {f"streamed {side}": streaming[side] for side in ("device", "both")}
        field["device"]()
        runs = race(field, settings.repeats)
        cpu, device, usual = (runs[side].process_seconds for side in ("CPU", "device", "both"))
        streamed = min(runs[side].seconds for side in ("CPU", "streamed device"))
        yield [
            name,
            cpu,
            device,
            usual,
            usual / min(cpu, device),
            runs["streamed both"].seconds / streamed,
        ]


def job_row(
    settings: Settings, name: str, words: Sequence[object], rival: Mapping[str, Contender]
) -> Sequence[object]:
    field = sides(settings, *words) | {
        module: run for module, run in rival.items() if installed(module)
    }
    cpu, device, both, *them = race(field, settings.repeats).values()
    started = device.seconds - device.report["seconds"]["startup"]
    return [name, cpu.seconds, started, both.seconds, them[0].seconds if them else "not run"]


def other_rows(settings: Settings) -> Rows:
    scale = 1 if settings.full else 10
    files = base_and_queries(settings, 1_000_000 // scale, 128, 10_000 // scale)
    yield job_row(
        settings, "knn", ["knn", *files, "-k", 10], {"torch": peer("torch_knn", *files, 10)}
    )
    path = settings.save(generate(Workload(200_000 // scale, 32, 100, 0)))
    yield job_row(settings, "outliers", ["outliers", path, "-k", 40], {})
    path = random_floats(settings, 100_000_000 // scale)
    yield job_row(settings, "sort", ["sort", path], {"cupy": peer("cupy_sort", path)})


def default_rows(settings: Settings) -> Rows:
    """Jobs that must open the device unasked. Each has run once, so its programs are built."""
    shape = settings.workloads.get("ivf", SMALL["ivf"])
    fit = ["kmeans", settings.save(generate(shape), "ivf"), "-k", shape.k]
    scale = 1 if settings.full else 10
    files = base_and_queries(settings, 1_000_000 // scale, 128, 10_000 // scale)
    jobs = {
        "ivf with default seeding": [*fit, "--iterations", shape.iterations],
        "ivf in float64": [*fit, "--init", "first", "--iterations", 10, "--precision", "f64"],
        "knn": ["knn", *files, "-k", 10],
    }
    for name, words in jobs.items():
        field = sides(settings, *words) | {"both": coexec(*words)}
        field["device"]()
        cpu, device, usual = (run.process_seconds for run in race(field, settings.repeats).values())
        yield [name, cpu, device, usual, usual / min(cpu, device)]


def gpu(settings: Settings) -> None:
    """the kernels on --device; use --full. Installs the GPU's peers if nvidia-smi is there"""
    header = ["Workload", "coexec", "FlashLib", "flash-kmeans", "Speed-up"]
    header += ["Their inertias / ours", "Same bytes"]
    title = f"Milliseconds for an iteration on device {settings.device}, with the data resident"
    print_table(title, header, kmeans_rows(settings))
    header = ["Base", "coexec", "FlashLib", "Speed-up", "coexec, with the uploads"]
    print_table("Milliseconds for a search", header, neighbour_rows(settings))


def gpu_jobs(settings: Settings) -> None:
    """whole jobs on --device, beside each side alone; likewise"""
    header = ["Job", "CPU", "Device", "Default flags", "Defaults / better side"]
    streamed = [*header, "A quarter fits: auto / better side"]
    print_table("Seconds for the whole process of k-means", streamed, split_rows(settings))
    print_table("Seconds for the whole process", header, default_rows(settings))
    header = ["Job", "CPU", "Device, once open", "Both, from cold", "PyTorch or CuPy"]
    print_table("Seconds for the other jobs", header, other_rows(settings))
