"""Reading Parquet beside pyarrow, float16's memory, and the radius search beside faiss."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import Run, Settings, coexec, peer, print_table, race
from vectors import Vectors, real_vectors


def as_lists(values: Vectors) -> pa.Table:
    lists = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    return pa.table({"id": [f"doc-{row}" for row in range(len(values))], "embedding": lists})


def layouts(folder: Path, values: Vectors) -> Iterator[tuple[str, Path]]:
    path, table = folder / "data.parquet", as_lists(values)
    pq.write_table(table, path)
    yield "Lists, one row group", path
    pq.write_table(table, path, row_group_size=10_000, compression="zstd")
    yield "Lists, 20 row groups, zstd", path
    (folder / "shards").mkdir()
    for part in range(8):
        pq.write_table(table.slice(part * 25_000, 25_000), folder / f"shards/{part}.parquet")
    yield "Lists, a folder of 8 files", folder / "shards"
    pq.write_table(as_lists(values.astype(np.float16)), path, row_group_size=10_000)
    yield "Lists of float16, 20 row groups", path
    pq.write_table(pa.table({f"x{j}": column.copy() for j, column in enumerate(values.T)}), path)
    yield "384 flat columns", path


def load_seconds(run: Run) -> float:
    seconds = run.report["seconds"]
    return float(seconds["load"] if isinstance(seconds, dict) else seconds)


def parquet(settings: Settings) -> None:
    """reading real vectors from Parquet against pyarrow, and a float16 fit's memory"""
    values = np.load(real_vectors("corpus"))

    def reads() -> Iterator[list[object]]:
        for name, path in layouts(settings.folder, values):
            field = {
                "ours": coexec("kmeans", path, "-k", 1, "--iterations", 0),
                "theirs": peer("pyarrow_read", path),
            }
            runs = race(field, max(5, settings.repeats), by=load_seconds).values()
            ours, theirs = map(load_seconds, runs)
            yield [
                name,
                ours,
                theirs,
                ours / theirs,
                *(run.report["peak_memory"] >> 20 for run in runs),
            ]

    header = ["200k x 384", "coexec", "pyarrow", "Ratio", "coexec's peak MiB", "pyarrow's"]
    print_table("Seconds to read Parquet into rows", header, reads())

    halves = values.astype(np.float16)
    files = {".npy": settings.save(halves, "halves"), "Parquet": settings.folder / "halves.parquet"}
    pq.write_table(as_lists(halves), files["Parquet"], row_group_size=10_000)
    wide = settings.save(halves.astype(np.float32))

    def fits() -> Iterator[list[object]]:
        for k in 10, 100, 1024:
            job = "-k", k, "--metric", "cosine", "--max-iter", 20
            field = {
                name: coexec("kmeans", path, *job)
                for name, path in (files | {"wide": wide}).items()
            }
            runs = race(field, settings.repeats)
            peaks = [
                runs[name].report["peak_memory"] / path.stat().st_size
                for name, path in files.items()
            ]
            yield [
                k,
                *(f"{peak:.2f}" for peak in peaks),
                runs[".npy"].seconds,
                runs["wide"].seconds,
            ]

    header = ["k", "Peak / .npy", "Peak / Parquet", "Seconds", "Seconds from float32"]
    print_table("A fit of float16", header, fits())


def radius(settings: Settings) -> None:
    """all pairs of 200,000 real vectors within a radius, against faiss's range_search"""
    path = real_vectors("corpus")
    some = settings.save(np.load(path)[:20_000], "queries")

    def rows() -> Iterator[list[object]]:
        for similarity, queries in (0.9, path), (0.9, some), (0.6, some):
            reach = math.sqrt(2 - 2 * similarity)
            inputs = [path] if queries == path else [path, queries]
            search = coexec(
                "knn", *inputs, "--radius", reach, "--pairs", settings.folder / "pairs.npy"
            )
            ours = min(
                (search() for _ in range(settings.repeats)), key=lambda run: run.process_seconds
            )
            theirs = peer("faiss_range", path, queries, reach)()
            # faiss finds a row itself, and each pair twice.
            found = int(theirs.report["pairs"])
            found = (found - ours.report["rows"]) // 2 if queries == path else found
            yield [
                "Itself" if queries == path else "20k",
                similarity,
                ours.report["pairs"],
                found,
                ours.process_seconds,
                theirs.seconds,
                theirs.seconds / ours.process_seconds,
            ]

    header = [
        "Queries",
        "Similarity",
        "Pairs",
        "faiss's",
        "coexec, whole process",
        "faiss",
        "Speed-up",
    ]
    print_table("Seconds for a radius search", header, rows())
