"""How good the clusters of the other methods of k-means are, beside how long they take."""

import math
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from harness import ROOT, Contender, Run, Settings, coexec, contender, print_table, race
from jobs import CPU
from vectors import real_vectors
from workloads import FULL, SMALL, generate

Rows = Iterator[Sequence[object]]
VECTORS = ("sentences", "tokens")


def judged(name: str, *words: object, environment: Mapping[str, str] | None = None) -> Contender:
    return contender(
        sys.executable,
        "-B",
        ROOT / "bench" / "quality_peers.py",
        name,
        *words,
        environment=environment,
    )


def at_its_best(name: str, *words: object) -> Run:
    """scikit-learn's small steps can be far faster on one thread than on all."""
    alone = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    runs = (judged(name, *words, environment=threads)() for threads in ({}, alone))
    return min(runs, key=lambda run: run.seconds)


def training_seconds(run: Run) -> float:
    """Without the last pass, which labels the rows by the final centroids."""
    return float(run.seconds - run.report["passes"][-1]["seconds"])


def refine(settings: Settings) -> None:
    """--refine against ten starts and bkmeans, on Fränti's sets in $COEXEC_TEST_DATA/franti"""
    folder = Path(os.environ.get("COEXEC_TEST_DATA", ROOT.parent / "shared" / "data")) / "franti"

    def rows() -> Rows:
        for truth in sorted(folder.glob("*-gt.txt")):
            name = truth.name.removesuffix("-gt.txt")
            points = np.loadtxt(folder / f"{name}.txt")
            words = settings.save(points), len(np.loadtxt(truth))
            # The rivals take seconds for a run on the larger sets.
            few = 100 if len(points) < 10_000 else 10
            counts = {"plain": 100, "ten_starts": few, "refine": 100}
            runs = {who: judged("seeds", who, *words, n, truth)() for who, n in counts.items()}
            runs["bkmeans"] = at_its_best("seeds", "bkmeans", *words, few, truth)
            ours = runs["refine"]
            for who, run in runs.items():
                quality = f"{run.report['inertia'] / ours.report['inertia']:.6f}"
                found = f"{run.report['found']} of {counts.get(who, few)}"
                yield [name, who, found, 1e3 * run.seconds, run.seconds / ours.seconds, quality]

    header = ["Set", "Fit", "Found every cluster", "Mean ms", "Time / refine", "Inertia / refine"]
    print_table(f"From Python, on the sets in {folder}", header, rows())


def index(settings: Settings) -> None:
    """--hierarchical against SuperKMeans' hierarchy and a flat fit, with each index's recall"""
    outputs = {
        who: settings.folder / f"{who}.npy" for who in ("hierarchical", "flat", "SuperKMeans")
    }

    def rows() -> Rows:
        for name in VECTORS:
            vectors = np.load(real_vectors(name))
            base, queries = settings.save(vectors[1000:]), settings.save(vectors[:1000], "queries")
            for k in (1024, 4096, 16384):
                fit = ("kmeans", base, "-k", k, *CPU, "--centroids")
                field = {
                    "hierarchical": coexec(*fit, outputs["hierarchical"], "--hierarchical"),
                    "SuperKMeans": judged("superkmeans", base, k, outputs["SuperKMeans"]),
                }
                runs = race(field, settings.repeats)
                if k < 16384 or settings.full:
                    runs["flat"] = coexec(
                        *fit, outputs["flat"], "--init", "random", "--iterations", 10
                    )()
                marks = {who: judged("judge", base, queries, outputs[who])().report for who in runs}
                for who, run in runs.items():
                    peer = who == "SuperKMeans"
                    yield [
                        name,
                        k,
                        who,
                        run.seconds if peer else training_seconds(run),
                        run.seconds + run.report.get("labelling", 0),
                        f"{marks[who]['inertia'] / marks['SuperKMeans']['inertia']:.3f}",
                        f"{marks[who]['recall']:.1%}",
                        f"{marks[who]['read']:.2%}",
                    ]

    header = ["Vectors", "k", "Fit", "Training", "With labels", "Inertia / SuperKMeans'"]
    print_table("Seconds to build an index", [*header, "Recall", "Rows read"], rows())


def huge(settings: Settings) -> None:
    """--hierarchical against ten flat iterations, on 1M x 128 with k = 65,536"""
    fit = ("kmeans", settings.save(generate(FULL["ivf"])), "-k", 65536, *CPU)
    runs = {
        "hierarchical": coexec(*fit, "--hierarchical")(),
        "flat": coexec(*fit, "--init", "random", "--iterations", 10)(),
    }
    rows = (
        [who, training_seconds(run), run.seconds, f"{run.report['inertia']:.6g}"]
        for who, run in runs.items()
    )
    print_table("Seconds for k = 65,536", ["Fit", "Training", "With labels", "Inertia"], rows)


def capped(settings: Settings) -> None:
    """--max-size at 1.25 times the mean size, against the free fit"""

    def rows() -> Rows:
        for name in VECTORS:
            path = real_vectors(name)
            for k, flags in (
                (256, ()),
                (1024, ()),
                (1024, ("--init", "random", "--iterations", 10)),
            ):
                fit = ("kmeans", path, "-k", k, *flags, *CPU)
                mean = len(np.load(path, mmap_mode="r")) / k
                field = {
                    "free": coexec(*fit),
                    "capped": coexec(*fit, "--max-size", math.ceil(1.25 * mean)),
                }
                free, held = race(field, settings.repeats).values()
                yield [
                    name,
                    k,
                    " ".join(map(str, flags)),
                    max(free.report["sizes"]) / mean,
                    free.seconds,
                    held.seconds,
                    held.seconds / free.seconds,
                    f"{held.report['inertia'] / free.report['inertia']:.4f}",
                    (held.report["peak_memory"] - free.report["peak_memory"]) >> 20,
                ]

    header = ["Vectors", "k", "Options", "Largest free / mean", "Free", "Capped", "Time / free"]
    print_table("Seconds for a fit", [*header, "Inertia / free", "Extra MiB"], rows())


def batches(settings: Settings) -> None:
    """MiniBatchKMeans against scikit-learn's, both with their defaults, and their partial_fit"""

    def inputs() -> Iterator[tuple[str, Path, int]]:
        for name in ("hsa", "beowulf", "ivf"):
            yield name, settings.save(generate(SMALL[name])), SMALL[name].k
        yield "sentences", real_vectors("sentences"), 1024
        yield "tokens", real_vectors("tokens"), 256

    def rows() -> Rows:
        for name, path, k in inputs():
            for call, suite, more in (("fit", "seeds", [3]), ("partial_fit", "stream", [])):
                us = judged(suite, "batches", path, k, *more)()
                them = at_its_best(suite, "sklearn_batches", path, k, *more)
                quality = f"{us.report['inertia'] / them.report['inertia']:.4f}"
                yield [name, k, call, us.seconds, them.seconds, them.seconds / us.seconds, quality]

    header = ["Data", "k", "Call", "coexec", "scikit-learn", "Speed-up", "Our inertia / theirs"]
    print_table("Seconds from Python; for fit, the mean of three seeds", header, rows())
