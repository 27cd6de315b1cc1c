"""k-means on wide rows beside SuperKMeans, and what seeding them takes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import BUILD, Run, Settings, coexec, contender, peer, print_table, race
from jobs import CPU
from vectors import real_vectors
from workloads import SMALL, generate

Rows = Iterator[Sequence[object]]
PEERS = ("superkmeans", "faiss_superkmeans")
ITERATIONS = 10


def whole_process(run: Run) -> float:
    return run.process_seconds


def inputs(settings: Settings) -> Iterator[tuple[str, Path, int]]:
    shape = settings.workloads.get("embed", SMALL["embed"])
    yield "embed", settings.save(generate(shape)), shape.k
    yield "Sentence vectors", real_vectors("sentences"), 1024
    yield "Token vectors", real_vectors("tokens"), 1024


def wide(settings: Settings) -> None:
    """embed and real vectors against SuperKMeans and faiss.SuperKmeans, from random rows"""

    def rows() -> Rows:
        for name, path, k in inputs(settings):
            start = ("--init", "random", "--iterations", ITERATIONS)
            field = {"coexec": coexec("kmeans", path, "-k", k, *start, *CPU)}
            field |= {rival: peer(rival, path, k, ITERATIONS) for rival in PEERS}
            us, *them = race(field, max(3, settings.repeats), by=whole_process).values()
            inertias = (peer(rival, path, k, ITERATIONS, "inertia")().report for rival in PEERS)
            yield [
                name,
                k,
                *(run.process_seconds for run in (us, *them)),
                f"{them[0].process_seconds / us.process_seconds:.1f}x",
                f"{them[0].seconds / us.seconds:.1f}x",
                ", ".join(f"{each['inertia'] / us.report['inertia']:.3f}" for each in inertias),
            ]

    header = ["Data", "k", "coexec", "SuperKMeans", "faiss.SuperKmeans", "Speed-up"]
    header += ["without loading", "Their inertia / ours"]
    print_table(f"Seconds for a whole process, {ITERATIONS} iterations", header, rows())


def seeding(settings: Settings) -> None:
    """k-means++ against the iterations after it; large default fits, against any --baseline"""
    fit = ("kmeans", real_vectors("tokens"), "-k", 256, "--init", "kmeans++", *CPU)
    field = {str(count): coexec(*fit, "--iterations", count) for count in (0, 20)}
    alone, both = map(whole_process, race(field, max(3, settings.repeats)).values())
    header = ["Seeding and one pass", "20 more iterations", "Ratio"]
    row = [alone, both - alone, alone / (both - alone)]
    print_table("Seconds for k-means++ on token vectors, k = 256", header, [row])

    def rows() -> Rows:
        fits = [("sentences", 4096), ("tokens", 4096), ("sentences", 16384)]
        for name, k in fits if settings.full else fits[:2]:
            words = ("kmeans", real_vectors(name), "-k", k, *CPU, "--json")
            commands = [BUILD / "coexec", *([settings.baseline] if settings.baseline else [])]
            us, *them = (contender(command, *words)() for command in commands)
            yield [name, k, us.report["iterations"], us.process_seconds] + [
                cell
                for old in them
                for cell in (
                    old.process_seconds,
                    f"{old.process_seconds / us.process_seconds:.1f}x",
                    old.report["inertia"] == us.report["inertia"],
                )
            ]

    header = ["Vectors", "k", "Iterations", "coexec"]
    header += ["Baseline", "Speed-up", "Same inertia"] if settings.baseline else []
    print_table("Seconds for a whole process with every default", header, rows())
