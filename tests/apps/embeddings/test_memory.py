"""Within --host-memory, with the same bytes. Float16 stays narrow without it."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import corpus, vectors, write_shards


def within_its_own_advice(coexec, job, outputs):
    """Gives the report, and the limit."""
    job += " --threads 2 --device none"
    coexec(job)
    right = [Path(name).read_bytes() for name in outputs]
    coexec.run(f"{job} --host-memory 9M", status=1)
    limit = int(re.search(r"Give it (\d+)M", coexec.stderr)[1]) << 20
    report = coexec(f"{job} --host-memory {limit}")
    assert report["peak_memory"] <= limit
    assert [Path(name).read_bytes() for name in outputs] == right
    return report, limit


@pytest.fixture(scope="module")
def values():
    return vectors(280_000, 192)


@pytest.mark.parametrize("layout", ["one row group", "one batch", "folder", "flat"])
def test_a_fit_streams(coexec, values, layout):
    if layout == "folder":
        write_shards(values, [100_000, 110_000], "x")
    elif layout == "one batch":
        table, options = corpus(values), pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_file("x", table.schema, options=options) as writer:
            writer.write_table(table)
    elif layout == "flat":
        columns = {f"c{j}": column.copy() for j, column in enumerate(values.T)}
        pq.write_table(pa.table(columns | {"id": range(len(values))}), "x", use_dictionary=False)
    else:
        pq.write_table(corpus(values), "x")
    job = "kmeans x -k 4 --iterations 1 --init first --id-column id"
    job += " --representatives r.csv --distances d.parquet"
    outputs = ["r.csv", "d.parquet"]
    if layout == "folder":
        job, outputs = f"{job} --annotate a.parquet", [*outputs, "a.parquet"]
    assert within_its_own_advice(coexec, job, outputs)[1] < values.nbytes


def test_pairs_stream(coexec):
    np.save("x.npy", vectors(4500, 8))
    report, limit = within_its_own_advice(
        coexec, "knn x.npy --radius 99 --pairs p.npy --groups g.npy", ["p.npy", "g.npy"]
    )
    assert report["pairs"] == 4500 * 4499 // 2
    assert Path("p.npy").stat().st_size > 3 * limit


@pytest.mark.parametrize("name", ["x.npy", "x"])
def test_float16_is_never_widened_whole(coexec, values, name):
    halves = values.astype("f2")
    np.save(name, halves) if name == "x.npy" else write_shards(
        halves, [*range(2000, len(halves), 2000)], name
    )
    job = (
        f"kmeans {name} -k 30 --max-iter 3 --metric cosine --standardize --device none --threads 2"
    )
    report = coexec(f"{job} --distances d.npy --representatives r.npy")
    assert report["peak_memory"] < 2 * halves.nbytes
