"""Distances, representatives, pairs and groups, and the ids and formats of every table."""

import csv
import datetime
import os
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import corpus, lists, vectors, write_shards
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist


def read(name):
    return pq.read_table(name).to_pydict()


def named(rows):
    return [f"doc-{row}" for row in rows]


@pytest.mark.parametrize("more", ["", "--metric cosine", "--standardize"])
def test_distances_and_representatives(coexec, more):
    values = vectors(dtype="f8")
    values[450] = np.nan
    np.save("x.npy", values)
    flags = (
        "--drop-missing --top 4 --labels {0}l.npy --distances {0}d.npy --representatives {0}r.npy"
    )
    report = coexec(f"kmeans x.npy -k 6 {more} --centroids c.npy --model m.json {flags.format('')}")
    coexec(f"predict m.json x.npy {flags.format('p')}")
    for name in "ldr":
        assert Path(f"{name}.npy").read_bytes() == Path(f"p{name}.npy").read_bytes()

    centroids, distances = np.load("c.npy"), np.load("d.npy")
    if "cosine" in more:
        values /= np.linalg.norm(values, axis=1, keepdims=True)
    scale = np.nanstd(values, axis=0) if "standardize" in more else 1
    between = cdist(values / scale, centroids / scale)
    np.testing.assert_allclose(distances, between.min(axis=1), rtol=1e-12)
    assert np.nansum(distances**2) == pytest.approx(report["inertia"], rel=1e-12)
    # Under the cosine metric some rows are the same but for rounding.
    found = np.take_along_axis(between.T, np.load("r.npy"), axis=1)
    np.testing.assert_allclose(found, np.sort(between.T)[:, :4], rtol=1e-12)


def test_representatives_tie_to_the_lowest_row(coexec):
    Path("x.csv").write_text("name,x\nfar,0\n=a,4\nb,6\nc,4\nd,6\nfar,10\n")
    coexec("kmeans x.csv -k 1 --id-column name --representatives r.csv --top 3")
    assert Path("r.csv").read_text() == "cluster,row,distance,name\n0,1,1,'=a\n0,2,1,b\n0,3,1,c\n"
    coexec.refuses("kmeans x.csv -k 1 --representatives r.csv --top 7", "only 6 rows")


def test_ids_in_the_tables_of_a_fit(coexec):
    write_shards(vectors(), [100, 350])
    coexec.fit("shards")
    flags = "--labels l.{0} --distances d.{0} --representatives r.{0} --annotate a.{0}"
    for kind in "parquet", "csv":
        files = [f"{name}.{kind}" for name in "ldra"]
        coexec(f"kmeans shards -k 5 --id-column id {flags.format(kind)}")
        alone = [Path(name).read_bytes() for name in files]
        coexec(f"kmeans shards -k 5 --id-column id {flags.format(kind)}", ranks=4)
        assert [Path(name).read_bytes() for name in files] == alone

    labels, rows = np.load("labels.npy").tolist(), np.load("representatives.npy").ravel().tolist()
    assert read("l.parquet") == {"id": named(range(600)), "cluster": labels}
    assert read("d.parquet")["distance"] == np.load("distances.npy").tolist()
    assert (read("r.parquet")["row"], read("r.parquet")["id"]) == (rows, named(rows))
    assert read("a.parquet") == corpus(vectors()).to_pydict() | {"cluster": labels}
    assert pd.read_csv("l.csv").to_dict("list") == read("l.parquet")
    with open("a.csv", newline="") as file:
        header, first, *_ = csv.reader(file)
    assert header == ["id", "text", "embedding", "year", "cluster"]
    assert first[:2] == ["doc-0", '\'=0, "é"\n']
    assert np.array_equal(np.array(first[2][1:-1].split(","), "f4"), vectors()[0])


def test_large_parquet_outputs_are_the_same_on_any_ranks(coexec):
    values = vectors(40000, 64)
    pq.write_table(corpus(values), "x.parquet", row_group_size=7001)
    written = []
    for ranks in 1, 3:
        coexec("kmeans x.parquet -k 2 --iterations 1 --annotate a.parquet", ranks=ranks)
        written.append(Path("a.parquet").read_bytes())
    assert written[0] == written[1]
    assert pq.read_metadata("a.parquet").num_row_groups > 2
    assert pq.read_table("a.parquet").drop_columns("cluster").to_pydict() == read("x.parquet")


@pytest.mark.parametrize(
    "ids",
    [
        pa.array([2**63 - 1, -5, None]),
        pa.array([2**64 - 1, 0, 7], pa.uint64()),
        pa.array([b"\0\xff", b"", b"a"]),
        pa.array(["007", "", None]),
        pa.array(["a", "b", "a"]).dictionary_encode(),
    ],
)
def test_ids_keep_their_values_and_types(coexec, ids):
    pq.write_table(pa.table({"key": ids, "v": lists(vectors(3))}), "x.parquet")
    coexec("kmeans x.parquet -k 2 --id-column key --labels l.parquet")
    assert read("l.parquet")["key"] == ids.to_pylist()


def test_ids_of_text_and_of_dropped_rows(coexec):
    Path("x.csv").write_text("cluster,zip,x\n9007199254740993,01234,1\n-2,99,NA\n5,7,3\n")
    fit = "kmeans x.csv -k 1 --drop-missing --columns x --id-column"
    coexec(f"{fit} cluster --labels l.parquet --distances d.csv")
    assert read("l.parquet") == {"cluster": [9007199254740993, -2, 5], "cluster_new": [0, -1, 0]}
    assert Path("d.csv").read_text() == "cluster,distance\n9007199254740993,1\n-2,\n5,1\n"
    coexec(f"{fit} zip --labels l.parquet --annotate a.parquet")
    assert read("l.parquet")["zip"] == read("a.parquet")["zip"] == ["01234", "99", "7"]
    assert read("a.parquet")["x"] == [1, None, 3]
    assert coexec("kmeans x.csv -k 1 --drop-missing --id-column cluster")["columns"] == ["zip", "x"]
    coexec.refuses(f"{fit} nothing", 'no column "nothing"')


def test_annotating_keeps_other_types(coexec):
    table = corpus(vectors(3)).append_column(
        "when", pa.array([datetime.date(2020, 1, 2), None, None])
    )
    table = table.append_column(
        "meta", pa.array([{"a": 1, "b": [True]}, None, {"a": None, "b": []}])
    )
    pq.write_table(table, "x.parquet")
    coexec("kmeans x.parquet -k 1 --annotate a.parquet")
    assert pq.read_table("a.parquet").drop_columns("cluster").equals(pq.read_table("x.parquet"))
    coexec("kmeans x.parquet -k 1 --annotate a.tsv")
    assert '\t2020-01-02\t"{a: 1, b: [true]}"\t0\n' in Path("a.tsv").read_text()
    pq.write_table(table.select(table.column_names[::-1]), "y.parquet")
    coexec("kmeans x.parquet y.parquet -k 1")
    coexec.refuses("kmeans x.parquet y.parquet -k 1 --annotate a.csv", "y.parquet", "same order")
    np.save("x.npy", vectors(3, dtype="f2"))
    coexec("kmeans x.npy -k 1 --annotate a.parquet")
    assert read("a.parquet") == {"values": vectors(3, dtype="f2").tolist(), "cluster": [0] * 3}


def test_ids_in_the_other_jobs(coexec):
    write_shards(vectors(), [250])
    np.save("q.npy", vectors()[:9])
    coexec("knn shards -k 2 --indices i.npy --distances d.npy")
    coexec(
        "knn shards -k 2 --id-column id --label-column year "
        "--indices i.parquet --distances d.csv --predictions p.parquet"
    )
    indices = np.load("i.npy").tolist()
    assert read("i.parquet") == {
        "id": named(range(600)),
        "neighbours": indices,
        "neighbour_ids": [named(r) for r in indices],
    }
    assert list(pd.read_csv("d.csv")) == ["id", "distances[0]", "distances[1]"]
    assert read("p.parquet")["label"] == [min(1990 + row % 7 for row in two) for two in indices]
    coexec("knn shards q.npy -k 1 --id-column id --indices i.csv")
    assert Path("i.csv").read_text().startswith("neighbours[0],neighbour_ids[0]\n0,doc-0\n")

    found = coexec(
        "outliers shards -k 3 --top 4 --id-column id --output o.parquet --annotate a.parquet"
    )["outliers"]
    rows, scores = [one["row"] for one in found], [one["score"] for one in found]
    assert read("o.parquet") == {"row": rows, "score": scores, "id": named(rows)}
    assert [one["id"] for one in found] == named(rows)
    annotated = pd.read_parquet("a.parquet")
    assert sorted(rows) == np.flatnonzero(annotated.outlier).tolist()
    assert annotated.score[rows].tolist() == scores and annotated.score.count() == 4

    coexec("sort shards --columns year --descending --id-column id --output s.parquet")
    order = np.argsort(-(np.arange(600) % 7), kind="stable")
    assert read("s.parquet") == {"year": (1990 + order % 7).tolist(), "id": named(order)}


def test_outliers_annotate_text(coexec):
    Path("x.csv").write_text("who,x\na,1\nb,2\nc,NA\nd,9\n")
    coexec("outliers x.csv -k 1 --top 1 --drop-missing --annotate a.csv")
    assert Path("a.csv").read_text() == "who,x,outlier,score\na,1,0,\nb,2,0,\nc,NA,0,\nd,9,1,7\n"


@pytest.mark.parametrize("radius", [0, 0.5, 3.5, 99])
def test_pairs_and_groups(coexec, device, radius):
    values = vectors(dtype="f8")
    values[20], values[33] = values[4], np.nan
    np.save("x.npy", values)
    between = cdist(values, values)
    report = coexec(f"knn x.npy --drop-missing --radius {radius} --pairs p.npy --groups g.npy")
    pairs = np.load("p.npy")
    assert np.array_equal(pairs[:, :2], np.argwhere(np.triu(between <= radius, 1)))
    np.testing.assert_allclose(pairs[:, 2], between[tuple(pairs[:, :2].astype(int).T)], rtol=1e-12)
    count, parts = connected_components(between <= radius)
    lowest = np.unique(parts, return_index=True)[1][parts]
    lowest[33] = -1
    assert np.array_equal(np.load("g.npy"), lowest)
    assert (report["pairs"], report["groups"]) == (len(pairs), count - 1)

    np.save("q.npy", values[30:70])
    coexec(
        f"knn x.npy q.npy --drop-missing --radius {radius} --pairs p.csv "
        f"--device {device} --split 50"
    )
    found = pd.read_csv("p.csv")[["query", "base"]]
    assert np.array_equal(found, np.argwhere(between[30:70] <= radius))


def test_a_distance_that_was_written_is_within_that_radius(coexec):
    np.save("x.npy", vectors(50))
    coexec("knn x.npy --radius 99 --pairs all.csv")
    written = sorted(pd.read_csv("all.csv", dtype=str).distance, key=float)
    for text in written[::97]:
        assert coexec(f"knn x.npy --radius {text}")["pairs"] == sum(
            float(d) <= float(text) for d in written
        )


def test_similarity_is_another_unit_for_the_radius(coexec):
    values = vectors()
    write_shards(values, [250])
    search = "knn shards --metric cosine --id-column id"
    coexec(f"{search} --min-similarity 0.9 --pairs a.parquet --groups g.parquet")
    coexec(f"{search} --radius {(2 - 2 * 0.9) ** 0.5} --pairs b.parquet")
    assert Path("a.parquet").read_bytes() == Path("b.parquet").read_bytes()
    pairs, cosines = read("a.parquet"), 1 - cdist(values, values, "cosine")
    assert np.array_equal(
        np.column_stack([pairs["i"], pairs["j"]]), np.argwhere(np.triu(cosines >= 0.9, 1))
    )
    np.testing.assert_allclose(pairs["similarity"], cosines[pairs["i"], pairs["j"]], rtol=1e-6)
    assert (pairs["i_id"], pairs["j_id"]) == (named(pairs["i"]), named(pairs["j"]))
    groups = read("g.parquet")
    assert groups["id"] == named(range(600)) and groups["group_id"] == named(groups["group"])


def test_no_pairs_and_wrong_usage(coexec):
    np.save("x.npy", vectors(3))
    for name in "p.npy", "p.csv", "p.parquet":
        assert coexec(f"knn x.npy --radius 0 --pairs {name}")["groups"] == 3
    assert np.load("p.npy").shape == (0, 3) and Path("p.csv").read_text() == "i,j,distance\n"
    assert read("p.parquet") == {"i": [], "j": [], "distance": []}
    for more, saying in [
        ("", "-k is required"),
        ("-k 1 --radius 1", "excludes"),
        ("-k 1 --pairs p.npy", "excludes"),
        ("--radius 1 --indices i.npy", "requires -k"),
        ("--radius -1", "--radius"),
        ("--radius nan", "--radius"),
        ("--min-similarity 0.5", "needs --metric cosine"),
        ("--metric cosine --min-similarity 90", "--min-similarity"),
        ("x.npy --radius 1 --groups g.npy", "no QUERIES"),
    ]:
        coexec.refuses(f"knn x.npy {more}", saying, status=2)
    coexec.refuses("knn x.npy --radius 1 --pairs p.ivecs", ".npy")
    os.mkfifo("pipe.npy")
    threading.Thread(target=Path("pipe.npy").read_bytes, daemon=True).start()
    coexec.refuses("knn x.npy --radius 1 --pairs pipe.npy", "Use .csv or .parquet")


def test_a_failed_run_leaves_no_parquet(coexec):
    Path("x.csv").write_bytes(b"name,x\n\xe9,1\nb,2\n")
    coexec.refuses("kmeans x.csv -k 1 --labels l.parquet --annotate a.parquet", "name is not UTF-8")
    assert os.listdir() == ["x.csv"]
    os.symlink("/dev/full", "full.parquet")
    np.save("x.npy", vectors(9000))
    coexec.refuses("kmeans x.npy -k 1 --annotate full.parquet", "No space left")


def test_a_similarity_that_was_written_is_similar_enough(coexec):
    values = vectors(40, 50)
    np.save("x.npy", np.vstack([values, 3 * values, -values]))
    search = "knn x.npy --metric cosine --min-similarity"
    assert coexec(f"{search} -1 --pairs all.csv")["pairs"] == 120 * 119 // 2
    written = sorted(pd.read_csv("all.csv", dtype=str).similarity, key=float)
    for text in [*written[::500], "1"]:
        assert coexec(f"{search} {text}")["pairs"] == sum(float(s) >= float(text) for s in written)
    assert written.count("1") >= 40


def test_shards_whose_other_columns_differ(coexec):
    columns = {"id": ["-a"], "t": ["x"], "e": [[1.0]], "tags": [[]], "n": [None], "w": [1]}
    pq.write_table(pa.table(columns), "a.parquet")
    pq.write_table(pa.table(columns | {"tags": [["p"]], "n": [39], "w": [0.5]}), "b.parquet")
    for ranks in 1, 2:
        coexec("kmeans a.parquet b.parquet -k 1 --annotate all.parquet", ranks=ranks)
        assert [read("all.parquet")[name] for name in ("tags", "n", "w")] == [
            [[], ["p"]],
            [None, 39],
            [1, 0.5],
        ]
    pq.write_table(pa.table(columns | {"w": ["heavy"]}), "b.parquet")
    coexec.refuses(
        "kmeans a.parquet b.parquet -k 1 --annotate all.parquet",
        '"w" holds int64 in one input and string',
    )

    pq.write_table(pa.table({"t": ["y"], "id": ["b"], "e": [[2.0]]}), "b.parquet")
    coexec("kmeans a.parquet b.parquet -k 1 --id-column 1 --labels l.csv")
    assert Path("l.csv").read_text() == "id,cluster\n'-a,0\nb,0\n"
    assert "1 of the cells would run as formulas" in coexec.stderr
    np.save("x.npy", [[2.0]])
    coexec("knn x.npy b.parquet --id-column id --radius 1 --pairs p.csv")
    assert Path("p.csv").read_text() == "query,base,distance,query_id\n0,0,0,b\n"
