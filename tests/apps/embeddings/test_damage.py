"""A damaged file gets one message, and a false claim costs no memory."""

import io
import json
import random
import resource
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import COMMAND, corpus, lists, safetensors, vectors

SANITIZED = b"__asan_init" in Path(COMMAND).read_bytes()
NAMES = ["x.parquet", "x.arrow", "stream.arrow", "x.safetensors"]


def whole(name, table=None, **options):
    table, out = corpus(vectors(40, 3)) if table is None else table, io.BytesIO()
    if name == "x.safetensors":
        return safetensors({"e": ("F32", vectors(40, 3))})
    if name == "x.parquet":
        pq.write_table(table, out, **{"row_group_size": 20} | options)
    else:
        new = pa.ipc.new_stream if "stream" in name else pa.ipc.new_file
        with new(out, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
            writer.write_table(table, max_chunksize=20 if len(table) == 40 else None)
    return out.getvalue()


def refuses_in_little_memory(coexec, name, data, saying):
    """An allocation of what was claimed would fail, with another message."""
    Path(name).write_bytes(data)
    limit = resource.RLIM_INFINITY if SANITIZED else 1 << 30
    coexec.run(
        f"kmeans {name} -k 1 --threads 2 --device none",
        status=1,
        env={"TMPDIR": "/nowhere"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
    )
    assert name in coexec.stderr.splitlines()[-1] and saying in coexec.stderr.splitlines()[-1]


@pytest.mark.parametrize("name", NAMES)
def test_cut_short(coexec, name):
    data = whole(name)
    for size in {
        *range(1, 13),
        *range(13, len(data), len(data) // 25),
        len(data) - 8,
        len(data) - 1,
    }:
        Path(name).write_bytes(data[:size])
        coexec.refuses(f"kmeans {name} -k 1", name, "cut short")


@pytest.mark.parametrize("name", NAMES)
def test_changed_bytes(coexec, name):
    draw, refused = random.Random(1), 0
    for _ in range(60):
        data = bytearray(whole(name))
        for _ in range(3):
            data[draw.randrange(len(data) // (4 if "safe" in name else 1))] = draw.choice(
                [0, 127, 255]
            )
        Path(name).write_bytes(data)
        status = coexec.run(f"kmeans {name} -k 1 --annotate a.csv", status=None).returncode
        errors = [line for line in coexec.stderr.splitlines() if "error:" in line]
        assert all(line.startswith("coexec: ") for line in coexec.stderr.split("\n")[:-1])
        assert (status, len(errors)) in [(0, 0), (1, 1)], coexec.stderr
        refused += status
    assert refused > 10


def test_a_page_that_fails_its_checksum(coexec):
    data = whole("x.parquet", write_page_checksum=True, compression="none", write_statistics=False)
    value = vectors(40, 3)[1, 1].tobytes()
    Path("x.parquet").write_bytes(data.replace(value, bytes([value[0] ^ 1]) + value[1:]))
    coexec.refuses("kmeans x.parquet -k 1", "damaged", "CRC")


def varint(number):
    """As Thrift writes a positive integer."""
    digits = [2 * number >> shift & 127 for shift in range(0, (2 * number).bit_length(), 7)]
    return bytes(digit | 128 for digit in digits[:-1]) + bytes(digits[-1:])


@pytest.mark.parametrize("count", [1, -1])
def test_a_parquet_footer_that_claims_more_rows(coexec, count):
    data = whole("x.parquet", pa.table({"x": np.arange(12345.0)}), row_group_size=None)
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    # The file's count alone, or also those of its row group and its column.
    footer = data[start:-8].replace(varint(12345), varint(10**11), count)
    forged = data[:start] + footer + len(footer).to_bytes(4, "little") + b"PAR1"
    refuses_in_little_memory(coexec, "x.parquet", forged, "damaged")


@pytest.mark.parametrize("name", ["x.arrow", "stream.arrow"])
@pytest.mark.parametrize(
    ("compression", "claim"), [(None, 12345), ("zstd", 12345), ("zstd", 12345 * 12)]
)
def test_an_arrow_batch_that_claims_more(coexec, name, compression, claim):
    data = whole(name, pa.table({"v": lists(vectors(12345, 3))}), compression=compression)
    forged = data.replace(claim.to_bytes(8, "little"), (10**11).to_bytes(8, "little"))
    assert forged != data
    refuses_in_little_memory(coexec, name, forged, "damaged")


@pytest.mark.parametrize(
    ("entry", "saying"),
    [
        ({"shape": [10**11, 2]}, "claims 100000000000 x 2 values"),
        ({"shape": [2**62, 2**62]}, "claims"),
        ({"shape": [10**11, 2], "data_offsets": [0, 8 * 10**11]}, "cut short"),
        ({"shape": [-1, 2]}, "no valid shape"),
        ({"data_offsets": [16, 0]}, "no valid"),
        ({"shape": [1, 2], "data_offsets": [0, 8]}, "too long"),
        ({"dtype": "F8_E4M3"}, '"F8_E4M3"'),
        ({"dtype": 3}, "no valid dtype"),
    ],
)
def test_a_false_safetensors_header(coexec, entry, saying):
    text = json.dumps(
        {"e": {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]} | entry}
    ).encode()
    refuses_in_little_memory(
        coexec, "x.safetensors", len(text).to_bytes(8, "little") + text + bytes(16), saying
    )


def test_a_safetensors_header_of_any_length_or_depth(coexec):
    refuses_in_little_memory(
        coexec, "x.safetensors", (2**60).to_bytes(8, "little") + b"{}", "cut short"
    )
    text = b'{"e":' + b"[" * 10**6 + b"]" * 10**6 + b"}"
    refuses_in_little_memory(
        coexec, "x.safetensors", len(text).to_bytes(8, "little") + text, "damaged"
    )


def test_a_file_that_really_is_compressed_so_well(coexec):
    values = np.zeros((50000, 40), "f4")
    values[::1000, 3] = 1
    pq.write_table(pa.table({"v": lists(values)}), "x.parquet", compression="zstd")
    assert Path("x.parquet").stat().st_size * 32 < values.nbytes
    assert sorted(coexec("kmeans x.parquet -k 2")["sizes"]) == [50, 49950]
