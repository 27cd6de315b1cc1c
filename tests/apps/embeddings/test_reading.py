"""Every way to store the same values gives the bytes of a .npy file."""

import gzip
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import COMMAND, corpus, lists, safetensors, vectors, write_shards
from safetensors.numpy import save_file


def write_ipc(table, name, stream=False, **options):
    new = pa.ipc.new_stream if stream else pa.ipc.new_file
    with new(name, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=130)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1"])
@pytest.mark.parametrize("kind", ["fixed", "list_", "large_list", "tensor"])
def test_lists(coexec, dtype, kind):
    values = vectors(dtype=dtype)
    right = coexec.fit_values(values)
    pq.write_table(corpus(values, kind=kind), "x.parquet", row_group_size=170)
    write_ipc(corpus(values, kind=kind), "x.arrow")
    assert coexec.fit("x.parquet") == coexec.fit("x.arrow") == right
    assert coexec.report["columns"][:2] == ["embedding[0]", "embedding[1]"]
    assert '"id", "text" (not numbers)' in coexec.stderr and '"year" (the vectors' in coexec.stderr


def test_writers_and_their_options(coexec):
    values = vectors()
    table, right = corpus(values), coexec.fit_values(values)
    writers = [
        *(
            lambda codec=codec: pq.write_table(table, "x", compression=codec, row_group_size=1)
            for codec in ("none", "snappy", "gzip", "brotli", "lz4", "zstd")
        ),
        lambda: pq.write_table(table, "x", data_page_version="2.0", data_page_size=99),
        lambda: pq.write_table(
            table, "x", use_dictionary=False, use_byte_stream_split=["embedding.list.element"]
        ),
        lambda: pq.write_table(table, "x", store_schema=False, use_compliant_nested_type=False),
        lambda: write_ipc(table, "x", compression="lz4"),
        lambda: write_ipc(table, "x", stream=True, compression="zstd"),
        lambda: table.to_pandas().set_index("id").to_parquet("x"),
        lambda: pl.from_arrow(table).write_parquet("x"),
        lambda: pl.from_arrow(table).write_ipc("x"),
        lambda: pl.from_arrow(table).write_ipc_stream("x"),
    ]
    for write in writers:
        write()
        assert coexec.fit("x") == right
    pq.write_table(table, "x")
    assert coexec.fit("-", input=gzip.compress(Path("x").read_bytes())) == right


def test_under_any_split_and_ranks(coexec, device):
    values = vectors(dtype="f2")
    more = "--metric cosine --standardize --top 3"
    right = coexec.fit_values(values.astype("f4"), more)
    pq.write_table(corpus(values), "x.parquet", row_group_size=170)
    write_shards(values, [10, 400])
    for split in 40, 100:
        assert coexec.fit("x.parquet", f"{more} --device {device} --split {split}") == right
        assert coexec.report["devices"]
    assert coexec.fit("x.parquet", more, ranks=3) == coexec.fit("shards", more, ranks=4) == right
    assert [file["rows"] for file in coexec.report["files"]] == [10, 390, 200]


@pytest.mark.parametrize(
    "types", ["f4 f4 f4", "f4 f8 i8", "f2 u1 i2", "i4 u2 i8", "u8 i1 i1", "i8 i8 i8"]
)
def test_flat_columns_are_promoted_as_numpy_does(coexec, types):
    columns = [
        abs(vectors(dims=1, seed=j) * 9).ravel().astype(t) for j, t in enumerate(types.split())
    ]
    table = pa.table(
        {"n": range(7, 607), "a": columns[0], "s": ["x"] * 600, "b": columns[1], "c": columns[2]}
    )
    pq.write_table(table, "x.parquet", row_group_size=250)
    assert coexec.fit("x.parquet", "--columns c,a") == coexec.fit_values(
        np.column_stack(columns[::-2])
    )
    assert coexec.fit_values(np.column_stack(columns)) == coexec.fit("x.parquet")
    assert '"n" (a row id' in coexec.stderr


def test_many_flat_columns_decimals_and_an_index(coexec):
    values = vectors(dims=37, dtype="f8").round(2)
    frame = pd.DataFrame(values, index=np.arange(600) * 3 % 601).add_prefix("x")
    frame["x5"] = [Decimal(str(value)) for value in frame["x5"]]
    frame.to_parquet("x.parquet")
    assert coexec.fit_values(values) == coexec.fit("x.parquet")
    assert "the index that pandas wrote" in coexec.stderr


def test_choosing_among_vectors(coexec):
    a, b = vectors(dims=3), vectors(dims=4, seed=1)
    tokens = [[1] * (row % 5) for row in range(600)]
    pq.write_table(
        pa.table(
            {"a": lists(a), "t": tokens, "b": lists(b), "w": b[:, 0].copy(), "s": ["x"] * 600}
        ),
        "x.parquet",
    )
    coexec.refuses("kmeans x.parquet -k 2", 'several columns of vectors: "a", "b"', "--columns")
    coexec.refuses("kmeans x.parquet -k 2 --columns s", 'column "s" holds string')
    assert coexec.fit("x.parquet", "--ignore a") == coexec.fit_values(b)
    right = coexec.fit_values(np.column_stack([b, b[:, 0], a]))
    assert coexec.fit("x.parquet", "--columns b,w,1 --model m.json") == right
    for new in "x.parquet", "same.npy":
        assert coexec(f"predict m.json {new}")["inertia"] == right[0]


def test_a_model_and_its_centroids_serve_other_formats(coexec):
    values = vectors()
    np.save("x.npy", values)
    pq.write_table(corpus(values), "x.parquet")
    pq.write_table(pa.table({"other": lists(values)}), "y.parquet")
    pq.write_table(corpus(values[:, :5].copy()), "short.parquet")
    save_file({"weight": values}, "x.safetensors")
    inputs = ["x.npy", "x.parquet", "y.parquet", "x.safetensors"]
    for fitted in inputs:
        inertia = coexec(f"kmeans {fitted} -k 4 --model m.json --centroids c.parquet")["inertia"]
        for new in inputs:
            assert coexec(f"predict m.json {new}")["inertia"] == inertia
            assert (
                coexec(f"kmeans {new} -k 4 --init c.parquet --iterations 0")["inertia"] == inertia
            )
    coexec.refuses("predict m.json short.parquet", "has lists of 5 values, but 12 are needed")


@pytest.mark.parametrize("name", ["x.parquet", "x.arrow"])
@pytest.mark.parametrize(
    ("flaw", "saying"),
    [
        (None, "the list is null"),
        ([], "the list is empty"),
        ([1.0, None, 2.0], "value 1 of the list is null"),
        ([1.0, 2.0], "the list has 2 values, but the first has 3"),
    ],
)
def test_nulls_and_ragged_lists(coexec, name, flaw, saying):
    values = vectors(dims=3, dtype="f8")
    values[77, 1] = np.nan
    rows = values.tolist()
    rows[312] = rows[590] = flaw
    table = pa.table({"v": rows})
    pq.write_table(table, name, row_group_size=100) if "parquet" in name else write_ipc(table, name)
    coexec.refuses(f"kmeans {name} -k 2", f'{name} row 312 (counting from 0), column "v": {saying}')
    if "first has" in saying:
        return coexec.refuses(f"kmeans {name} -k 2 --drop-missing", saying)
    values[[312, 590]] = np.nan
    assert coexec.fit_values(values, "--drop-missing") == coexec.fit(name, "--drop-missing")
    assert np.flatnonzero(np.load("labels.npy") < 0).tolist() == [77, 312, 590]


def test_a_null_number_and_a_null_first_list(coexec):
    pq.write_table(pa.table({"a": [1, 2, 5, 9], "b": [1.5, 2, None, 4]}), "x.parquet")
    coexec.refuses("kmeans x.parquet -k 1", 'row 2 (counting from 0), column "b"', "--drop-missing")
    assert coexec("kmeans x.parquet -k 1 --drop-missing")["dropped_rows"] == 1
    pq.write_table(pa.table({"v": [None] * 40 + [[1.0, 2.0]]}), "x.parquet")
    assert coexec("kmeans x.parquet -k 1 --drop-missing")["dims"] == 2


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i8"])
def test_safetensors(coexec, dtype):
    values = vectors(dtype=dtype)
    right = coexec.fit_values(values)
    save_file({"a.weight": values}, "one.safetensors")
    assert coexec.fit("one.safetensors") == right
    assert coexec.fit("-", input=Path("one.safetensors").read_bytes()) == right
    save_file({"a.weight": values, "b": values[:7], "cube": np.zeros((2, 2, 2))}, "x.safetensors")
    coexec.refuses("kmeans x.safetensors -k 2", "several tensors", '"a.weight", "b", "cube"')
    coexec.refuses("kmeans x.safetensors -k 2 --columns c", 'no tensor "c"')
    coexec.refuses("kmeans x.safetensors -k 2 --columns cube", "3 dimensions")
    assert coexec.fit("x.safetensors", "--columns a.weight --model m.json") == right
    assert coexec("predict m.json x.safetensors")["inertia"] == right[0]


def test_bfloat16_with_ids_and_in_shards(coexec):
    bits = (vectors().view("u4") >> 16).astype("u2")
    right = coexec.fit_values((bits.astype("u4") << 16).view("f4"))
    ids = 2**62 + np.arange(600)
    Path("d").mkdir()
    for name, part in ("a", slice(0, 99)), ("b", slice(0, 0)), ("c", slice(99, 600)):
        # The odd byte leaves the values unaligned.
        tensors = {
            "pad": ("U8", np.zeros(1, "u1")),
            "e": ("BF16", bits[part]),
            "ids": ("I64", ids[part]),
        }
        Path(f"d/{name}.safetensors").write_bytes(safetensors(tensors))
    assert coexec.fit("d", "--columns e") == right
    coexec("kmeans d -k 5 --columns e --id-column ids --labels l.parquet")
    assert pq.read_table("l.parquet")["ids"].to_pylist() == ids.tolist()


@pytest.mark.parametrize("more", ["", "--columns 3,1", "--drop-missing", "--precision f64"])
def test_float16_in_any_layout(coexec, more):
    values = vectors(dtype="f2")
    if "drop" in more:
        values[5, 2] = np.nan
    right = coexec.fit_values(values.astype("f4"), more)
    for stored in values, np.asfortranarray(values), values.astype(">f2"):
        assert coexec.fit_values(stored, more) == right


def test_a_folder_is_read_in_natural_order_by_every_job(coexec):
    values = vectors()
    np.save("x.npy", values)
    write_shards(values, [100, 100, 350])
    Path("shards/year=2").mkdir()
    Path("shards/part-14.parquet").rename("shards/year=2/part-1.parquet")
    for name in "_SUCCESS", ".part-2.parquet.crc", "_metadata", "README.md":
        Path("shards", name).write_text("no table")
    assert coexec.fit("x.npy") == coexec.fit("shards/")
    assert [(file["name"], file["rows"]) for file in coexec.report["files"]] == [
        ("shards/part-2.parquet", 100),
        ("shards/part-6.parquet", 0),
        ("shards/part-10.parquet", 250),
        ("shards/year=2/part-1.parquet", 250),
    ]
    assert "README.md is not a table" in coexec.stderr and "_SUCCESS" not in coexec.stderr
    assert (
        "shards/part-10.parquet: 250 rows"
        in coexec.run("kmeans shards -k 2 --report r.html").stdout.decode()
    )
    assert "shards/part-10.parquet" in Path("r.html").read_text()

    for job in (
        "knn {0} -k 3 --indices",
        "knn {0} {0} --radius 3 --pairs",
        "outliers {} -k 3 --output",
    ):
        coexec(job.format("x.npy") + " a.npy")
        coexec(job.format("shards") + " b.npy")
        assert Path("a.npy").read_bytes() == Path("b.npy").read_bytes()
    coexec("sort shards --columns year --output s.npy --indices i.npy")
    years = 1990 + np.arange(600) % 7
    assert np.load("s.npy").dtype == np.int32
    assert np.array_equal(np.load("i.npy"), np.argsort(years, kind="stable"))


def test_what_is_wrong_with_a_folder(coexec):
    write_shards(vectors(), [100])
    coexec.refuses("kmeans shards -k 2 --labels shards/l.npy", "inside the folder shards")
    coexec.refuses("knn shards -k 2 --indices shards/part-2.parquet", "would replace an input")
    pq.write_table(corpus(vectors(dims=5)), "shards/part-7.parquet")
    coexec.refuses("outliers shards -k 2", "part-7.parquet", "lists of 5 values, but 12")
    Path("shards/part-7.parquet").write_bytes(b"")
    coexec.refuses("kmeans shards -k 2", "part-7.parquet is empty")
    Path("none").mkdir()
    Path("none/_SUCCESS").touch()
    coexec.refuses("kmeans none -k 2", "none is a folder with no data files")


def test_shards_of_different_types(coexec):
    values = vectors(dtype="f2")
    Path("d").mkdir()
    np.save("d/1.npy", values[:200])
    np.save("d/2.npy", values[200:].astype("f4"))
    assert coexec.fit("d") == coexec.fit("d", ranks=2) == coexec.fit_values(values)
    Path("a.txt").write_text("3\n-1\n")
    Path("b.txt").write_text("0.5\n")
    Path("c.txt").write_text(f"{2**60 + 1}\n")
    assert "Sorted: -1 0.5 3" in coexec.run("sort a.txt b.txt").stdout.decode()
    assert f"Sorted: -1 3 {2**60 + 1}" in coexec.run("sort a.txt c.txt").stdout.decode()
    coexec.refuses("sort b.txt c.txt", "c.txt line 1", "none of them holds every value")


def test_labels_in_shards(coexec):
    values = vectors()
    write_shards(values, [250])
    pd.DataFrame(values.astype("f8")).add_prefix("x").assign(year=1990 + np.arange(600) % 7).to_csv(
        "x.csv", index=False
    )
    reports = [
        coexec(f"knn {x} {x} -k 3 --label-column year --precision f32") for x in ("shards", "x.csv")
    ]
    assert reports[0]["confusion"] == reports[1]["confusion"]


def test_arrow_is_loaded_only_when_it_is_needed(coexec, monkeypatch):
    np.save("x.npy", vectors())
    pq.write_table(corpus(vectors()), "x.parquet")
    for name, loaded in ("x.npy", False), ("x.parquet", True):
        coexec(f"kmeans {name} -k 2", env={"LD_DEBUG": "files"})
        assert ("libparquet" in coexec.stderr) == loaded
    # On its own, the command is a build without Arrow.
    monkeypatch.setattr("conftest.COMMAND", shutil.copy(COMMAND, "./alone"))
    coexec("kmeans x.npy -k 2")
    coexec.refuses("kmeans x.parquet -k 2", "x.parquet is a Parquet file", "Install pyarrow")
    coexec.refuses("kmeans x.npy -k 2 --labels l.parquet", "l.parquet", "Install pyarrow")


def test_text_that_starts_like_another_format_is_text(coexec):
    for start in "PAR1", "ARROW1", "abcdefgh{":
        Path("x.csv").write_text(f"{start},b\n1,2\n3,5\n")
        assert coexec("kmeans x.csv -k 1")["columns"] == [start, "b"]


def folder_of(**tables):
    Path("d").mkdir(exist_ok=True)
    for name, columns in tables.items():
        pq.write_table(pa.table(columns), f"d/{name}.parquet")


def test_one_vector_stands_for_another_only_with_a_notice_and_never_for_a_chosen_one(coexec):
    u, v = vectors(), vectors(seed=1)
    folder_of(a={"u": lists(u)}, b={"v": lists(v)})
    coexec.refuses("kmeans d -k 2", 'b.parquet has no column "u"')
    coexec("knn d/a.parquet d/b.parquet -k 1")
    assert 'has no "u", so "v" stands for it' in coexec.stderr
    coexec.refuses("knn d/a.parquet d/b.parquet -k 1 --columns u", 'no column "u"')
    save_file({"u": u, "v": v}, "both.safetensors")
    save_file({"v": v}, "v.safetensors")
    coexec.refuses("kmeans both.safetensors v.safetensors -k 2 --columns u", 'no tensor "u"')
    coexec.refuses("kmeans v.safetensors -k 2 --columns u", 'no tensor "u"')
    assert coexec("kmeans v.safetensors -k 2 --columns 2-4")["dims"] == 3

    np.save("u.npy", u)
    np.save("v.npy", v)
    pd.DataFrame(v).add_prefix("x").to_csv("v.csv", index=False)
    coexec("knn u.npy v.npy -k 2 --indices right.npy")
    for inputs in (
        "both.safetensors both.safetensors --columns u --query-columns v",
        "d/a.parquet v.csv",
    ):
        coexec(f"knn {inputs} -k 2 --indices i.npy")
        assert np.array_equal(np.load("i.npy"), np.load("right.npy"))


def test_other_columns_are_never_taken_for_vectors_that_cannot_be_read(coexec):
    numbers = {"n": [5, 1, 9]}
    for odd in [{"size": 2, "values": [1.0, 2.0]}] * 3, [[[1.0, 2.0]]] * 3:
        pq.write_table(pa.table(numbers | {"features": odd}), "x.parquet")
        coexec.refuses("kmeans x.parquet -k 1", 'column "features" holds', "plain lists")
        assert coexec("kmeans x.parquet -k 1 --columns n")["dims"] == 1
    folder_of(a=numbers | {"e": [None] * 3}, b=numbers | {"e": lists(vectors(3))})
    coexec.refuses("kmeans d -k 1", 'b.parquet has vectors in "e"')
    folder_of(a={"mask": lists(vectors(3, dtype="i1")), "e": lists(vectors(3))})
    assert coexec("kmeans d -k 1")["columns"][0] == "e[0]"
    pd.DataFrame({"key": [9, 2, 4], "x": [1.0, 2, 3]}).set_index("key").to_parquet("x.parquet")
    assert coexec("kmeans x.parquet -k 1")["columns"] == ["x"]


@pytest.mark.parametrize("name", ["d/b.parquet", "d/b.npy", "d/b.safetensors"])
def test_a_failed_download_is_not_an_empty_shard(coexec, name):
    folder_of(a={"e": lists(vectors())})
    # The first release took an empty .npy file for an empty shard.
    for text in ["Entry not found\n"] + [""] * (not name.endswith("npy")):
        Path(name).write_text(text)
        coexec.refuses("kmeans d -k 1", name)


def test_a_shard_may_have_no_whole_row(coexec):
    values = vectors(dims=2, dtype="f8")
    nothing = [[[np.nan, 1]] * 2, pa.nulls(2, pa.list_(pa.float64())), [None] * 2, [[]] * 2]
    folder_of(a={"e": lists(values)}, **{f"b{i}": {"e": rows} for i, rows in enumerate(nothing)})
    right = coexec.fit_values(np.vstack([values, np.full((8, 2), np.nan)]), "--drop-missing")
    assert coexec.fit("d", "--drop-missing") == coexec.fit("d", "--drop-missing", ranks=3) == right
    coexec.refuses("kmeans d/a.parquet d/b2.parquet -k 1", "b2.parquet row 0", "--drop-missing")
    coexec.refuses(
        "kmeans d/b0.parquet d/b1.parquet -k 1 --drop-missing", "every row has a missing"
    )


def test_shards_that_are_read_at_once(coexec):
    values = vectors(dims=2, dtype="f8")
    parts = {f"p{i}": {"e": lists(part)} for i, part in enumerate(np.split(values, 30))}
    folder_of(**parts)
    assert coexec.fit("d", "--threads 4") == coexec.fit_values(values)
    folder_of(**{f"p{i}": {"e": [[1.0, 2.0], [3.0]]} for i in range(11, 30)})
    coexec.refuses("kmeans d -k 2 --threads 4", "d/p11.parquet row 1 ")
