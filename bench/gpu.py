"""The jobs on a GPU, beside flash-kmeans, PyTorch and CuPy where they can run."""

import hashlib
import importlib.util
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness import Contender, Run, Settings, coexec, peer, print_table, race
from jobs import base_and_queries, random_floats
from workloads import SMALL, Workload, generate

Rows = Iterator[Sequence[object]]
PRECISIONS = ("float16", "float32")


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


def kmeans_rows(settings: Settings) -> Rows:
    for name, shape in settings.workloads.items():
        points = generate(shape)
        path = settings.save(points)
        words = fit_words(path, shape)
        field = sides(settings, *words) | {"defaults": coexec(*words)}
        streaming = sides(settings, *words, "--device-memory", points.nbytes // 4)
        field |= {f"streamed {side}": streaming[side] for side in ("device", "both")}
        rivals = PRECISIONS if installed("flash_kmeans") else ()
        field |= {
            kind: peer("flash_kmeans", path, shape.k, shape.iterations, kind) for kind in rivals
        }
        runs = race(field, settings.repeats)
        ours = resident_milliseconds(runs["device"])
        theirs = min((1e3 * runs[kind].seconds / shape.iterations for kind in rivals), default=None)
        alone = min(runs[side].process_seconds for side in ("CPU", "device"))
        streamed = min(runs[side].seconds for side in ("CPU", "streamed device"))
        yield [
            name,
            ours,
            theirs or "not run",
            theirs / ours if theirs else "",
            same_bytes(settings, words),
            runs["defaults"].process_seconds / alone,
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
    """every job on --device; use --full. Installs flash-kmeans and CuPy if nvidia-smi is there"""
    header = ["Workload", "ms an iteration", "flash-kmeans", "Speed-up", "Same bytes"]
    header += ["Process: defaults / better side", "A quarter fits: auto / better side"]
    print_table(f"k-means on device {settings.device}", header, kmeans_rows(settings))
    header = ["Job", "CPU", "Device", "Default flags", "Defaults / better side"]
    print_table("Seconds for the whole process", header, default_rows(settings))
    header = ["Job", "CPU", "Device, once open", "Both, from cold", "PyTorch or CuPy"]
    print_table("Seconds for the other jobs", header, other_rows(settings))
