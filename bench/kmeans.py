"""k-means on the CPU, beside its peers."""

import platform
import statistics
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from harness import BUILD, Contender, Settings, coexec, contender, peer, print_table, race
from workloads import SMALL, Workload, generate

PEERS = ["lloyd", "elkan", "faiss"] + (["intelex"] if platform.machine() == "x86_64" else [])
Rows = Iterator[Sequence[object]]


def ours(
    path: Path, shape: Workload, *flags: object, environment: Mapping[str, str] | None = None
) -> Contender:
    fixed = ["-k", shape.k, "--init", "first", "--iterations", shape.iterations]
    return coexec("kmeans", path, *fixed, "--device", "none", *flags, environment=environment)


def against_peers(settings: Settings, uniform: bool) -> None:
    details: list[Sequence[object]] = []

    def rows() -> Rows:
        for name, shape in settings.workloads.items():
            path = settings.save(generate(shape, uniform))
            field = {"coexec": ours(path, shape), "--no-prune": ours(path, shape, "--no-prune")}
            field |= {rival: peer(rival, path, shape.k, shape.iterations) for rival in PEERS}
            runs = race(field, settings.repeats, PEERS)
            fastest = min(runs[rival].seconds for rival in PEERS)
            ratios = [f"{fastest / runs[us].seconds:.1f}x" for us in ("coexec", "--no-prune")]
            quickest = min(runs[rival].process_seconds for rival in PEERS)
            ratios.append(f"{quickest / runs['coexec'].process_seconds:.1f}x")
            yield [name, *(run.seconds for run in runs.values()), *ratios]
            for who, run in runs.items():
                inertia, memory = run.report["inertia"], run.report["peak_memory"] >> 20
                details.append([name, who, run.report["iterations"], f"{inertia:.8g}", memory])

    header = ["Workload", "coexec", "--no-prune", *PEERS, "Speed-up", "with --no-prune"]
    header.append("as whole processes")
    print_table(f"Seconds for the whole fit, {'uniform' if uniform else 'blobs'}", header, rows())
    print_table("Results", ["Workload", "Who", "Iterations", "Inertia", "Peak MiB"], details)


def blobs(settings: Settings) -> None:
    """k-means against scikit-learn, its Elkan, faiss and scikit-learn-intelex"""
    against_peers(settings, uniform=False)


def uniform(settings: Settings) -> None:
    """the same on data with no structure"""
    against_peers(settings, uniform=True)


def limits(settings: Settings) -> None:
    """a pass against the machine's peaks; float64, threads, memory and ten times the rows"""
    machine = contender(BUILD / "bench" / "bench_machine")().report
    peak, bandwidth = machine["fma_per_second"], machine["bytes_per_second"]
    print(f"\n{machine['threads']} threads, {machine['target']}: {peak / 1e9:.0f} G float32 FMA/s,")
    print(f"{bandwidth / 1e9:.1f} GB/s. A pass is the median one with --no-prune, in 16 bits.")

    def rows() -> Rows:
        for name, shape in settings.workloads.items():
            points = generate(shape)
            path = settings.save(points)
            field = {
                "usual": ours(path, shape),
                "dense": ours(path, shape, "--no-prune"),
                "wide": ours(settings.save(points.astype(np.float64), "wide"), shape),
                "one": ours(path, shape, "--threads", 1),
                "two": ours(path, shape, "--threads", 2),
                "many": ours(path, shape, "--threads", 64),
                "tenth": ours(settings.save(points[: shape.rows // 10], "tenth"), shape),
            }
            runs = race(field, max(3, settings.repeats))
            one_pass = statistics.median(each["seconds"] for each in runs["dense"].report["passes"])
            extra = runs["usual"].report["peak_memory"] - points.nbytes
            yield [
                name,
                f"{points.size * shape.k / one_pass / peak:.0%}",
                f"{2 * points.size / one_pass / bandwidth:.0%}",
                runs["wide"].seconds / runs["usual"].seconds,
                runs["one"].seconds / runs["two"].seconds,
                f"{runs['many'].report['seconds']['serial'] / runs['one'].seconds:.1%}",
                runs["usual"].seconds / runs["tenth"].seconds,
                extra / (points.nbytes + 128 * shape.rows),
            ]

    header = ["Workload", "Pass / FMA peak", "Pass / bandwidth", "float64 / float32"]
    header += [
        "1 thread / 2",
        "Serial share",
        "All rows / a tenth",
        "Extra memory / (data + 128 B a row)",
    ]
    print_table("Limits", header, rows())


def defaults(settings: Settings) -> None:
    """a fit with every default, seeding included, against scikit-learn's"""

    def rows() -> Rows:
        for name in ("beowulf", "embed"):
            shape = SMALL[name]
            path = settings.save(generate(shape))
            field = {
                "coexec": coexec("kmeans", path, "-k", shape.k, "--device", "none"),
                "lloyd": peer("lloyd", path, shape.k, 0),
            }
            us, them = race(field, settings.repeats).values()
            counts = f"{us.report['iterations']}, {them.report['iterations']}"
            quality = f"{us.report['inertia'] / them.report['inertia']:.4f}"
            yield [name, us.seconds, them.seconds, them.seconds / us.seconds, counts, quality]

    header = ["Workload", "coexec", "scikit-learn", "Speed-up", "Iterations", "Ratio of inertias"]
    print_table("Seconds for a default fit", header, rows())


def python(settings: Settings) -> None:
    """coexec.KMeans against the command, and a tiny fit against scikit-learn's"""

    def rows() -> Rows:
        for name, shape in settings.workloads.items():
            path = settings.save(generate(shape))
            field = {
                "module": peer("coexec", path, shape.k, shape.iterations),
                "command": ours(path, shape),
            }
            module, command = (
                run.seconds for run in race(field, max(3, settings.repeats)).values()
            )
            yield [f"{name}, against the command", module, command, module / command]
        path = settings.save(generate(Workload(150, 4, 3, 0)))
        us, them = (peer("small_fit", name, path)().seconds for name in ("coexec", "lloyd"))
        yield ["150 x 4, against scikit-learn", us, them, us / them]

    print_table("Seconds for a fit from Python", ["Fit", "coexec.KMeans", "Other", "Ratio"], rows())
