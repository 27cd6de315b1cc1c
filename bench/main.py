"""Times coexec beside its peers. Use an otherwise idle machine."""

import argparse
import tempfile
from pathlib import Path

import jobs
import kmeans
import quality
import workloads
from baseline import baseline
from cliffs import cliffs
from cluster import cluster
from embeddings import parquet, radius
from gpu import gpu, gpu_jobs
from harness import Settings
from paced import paced
from reading import reading
from shared_kernels import kernels
from sharing import embedding, sharing
from wide import seeding, wide

SUITES = {
    suite.__name__: suite
    for suite in (
        kmeans.blobs,
        kmeans.uniform,
        kmeans.limits,
        kmeans.defaults,
        kmeans.python,
        wide,
        seeding,
        quality.refine,
        quality.index,
        quality.huge,
        quality.capped,
        quality.batches,
        cliffs,
        cluster,
        sharing,
        paced,
        embedding,
        kernels,
        reading,
        parquet,
        jobs.knn,
        radius,
        jobs.outliers,
        jobs.sort,
        gpu,
        gpu_jobs,
        baseline,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description=__doc__,
        epilog="suites:\n"
        + "\n".join(f"  {name:10} {run.__doc__}" for name, run in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="default: blobs and limits")
    parser.add_argument("--only", nargs="+", choices=workloads.FULL, default=workloads.FULL)
    parser.add_argument("--full", action="store_true", help="the sizes for a GPU or many cores")
    parser.add_argument("--repeats", type=int, default=2, help="the best is kept (default 2)")
    parser.add_argument("--device", default="0", help="from `coexec devices` (default 0)")
    parser.add_argument("--baseline", type=Path, metavar="COMMAND", help="another build's coexec")
    arguments = parser.parse_args()
    if "baseline" in arguments.suites and not (arguments.baseline and arguments.baseline.is_file()):
        parser.error("the suite baseline needs --baseline, with the path of another build's coexec")
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")
    sizes = workloads.FULL if arguments.full else workloads.SMALL
    chosen = {name: sizes[name] for name in arguments.only}
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(
            Path(folder),
            chosen,
            arguments.repeats,
            arguments.device,
            arguments.full,
            arguments.baseline and arguments.baseline.absolute(),
        )
        for name in arguments.suites or ["blobs", "limits"]:
            SUITES[name](settings)


if __name__ == "__main__":
    main()
