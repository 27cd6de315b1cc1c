"""Writes a fuzzer's first inputs into FOLDER/corpus, and its words into FOLDER/dictionary.

seeds.py TARGET FOLDER
"""

import gzip
import io
import json
import struct
import sys
from pathlib import Path

NEXT = b"\n%%\n"  # Between the parts of an input.
NUMBERS = "0 -1 0.5 1e-320 1e-46 1e39 1e308 1e999 nan inf 4294967296 18446744073709551615"


def runtime():
    heading = b"automatic opening_seconds bus_rate speed device\n"
    seeds = [
        b"\0device=none threads=2 chunk=7 memory=copy host_memory=4096 device_memory=1",
        b"\0split=queue patience=0.5 verbosity=2 wait_for_devices=1",
        b"\0split=0 device=auto",
        b"\1auto",
        b"\x012,nvidia,4090",
        b"\2" + heading + b"1 0.4 1e+10 4 NVIDIA CUDA, 550, GeForce RTX 4090\n0 0 0 0 a, b, c\n",
        b"\2" + heading + b"".join(b"1 0 0 0 %d\n" % i for i in range(33)),
        b"\3" + NEXT.join([b"key", b"binary", b"1234567890123456789\nkeybinary"]),
        b"\4" + NEXT.join([b"0::/job/step\n", b"250000 100000\n", b"", b"", b"4000000\n"]),
        b"\4" + NEXT.join([b"3:cpu,cpuacct:/a\n0::/job", b"max 1", b"-1", b"100", b"max", b"9"]),
    ]
    keys = "split device threads chunk memory host_memory device_memory patience verbosity"
    return seeds, [f" {key}=" for key in keys.split()] + ["auto", "queue", "svm", "mapped", "none"]


def text():
    ids = "".join(f"{i},{i * i % 7}.5,{1700000000 + i}\n" for i in range(25))
    tables = [
        'A title\nid;"a b";c\r\n1;2,5;x\r\n2;3,25;"y""\nz"\r\n;;\r\n3;1,234;w\r\n',
        "# x y\n 1.5  2e3\n-4 1e-3\n\n",
        ",a,customer_id\n" + ids,
        "\ufeffa\tb\rkg\tm\r1\t2\r3\t4\r4\t6\r",
        '"a"|"b"\n"r1"|1|2\n"r2"|NA|4\n',
        "country,2019,2020\nx,1,2\ny,3,4\n",
        "#ff0000,1,2\nred,3,4\n#DIV/0!,5,6\n",
        "0,1\n" + "0.5,1.5\n" * 12,
        "12,050\n3,05\n",
        "array([[1.5, 2],\n ['a, (', 4]], dtype=f)\n",
        't,n,v\na,1,"[0.5, 1, 2]"\nb,2,[]\nc,3,"[1.5, 2, 3]"\n',
        "x;y;z\n$1,000.50;7%;1.5D+03\n($2);\u22128 %;1 234\n",
        '3 2\n" 1.5 2\n# 3 4\n" 5 6\n',
        'a,1,2\n"b,3,4\n# c,5,6\nd",7,8\n',
        "% a\n@relation r\n@attribute 'a b' real\n@attribute c {0,1}\n@data\n1,0 % x\n2,'1'\n",
        "1 1:0.5 3:2\n",
        "+44 20 0000,1\n+44 20 0001,5\n",
    ]
    seeds = [head + table.encode() for table in tables for head in (b"\0\0", b"\1\4")]
    seeds += [
        bytes([0, how]) + b"a-2,c, d\n" + b'a,b,"c, d",e\n1,2,3,x\n4,5,6,y\n' for how in (128, 136)
    ]
    seeds += [b"\0\xa4e\na,b,e\n1,2,x\n4,NA,y\n5,6,z\n"]
    # Past the start, which is where a file is told from a binary one.
    seeds += [b"\0\0#" + b" " * 4096 + b"\na,b,c\n1,2,x\0\n3,4,y\n5,\0,z\n"]
    words = ["\r\n", '""', "# ", "NA", "#N/A", "1,234", "1.234,5", "1'000", "\xa0", "\ufeff", "_id"]
    return seeds, [*words, "\x1a", "Total", "2019", "€", "([", "...", "@data", "{5}"]


def npy(kind, shape, values, fortran=False):
    header = repr({"descr": kind, "fortran_order": fortran, "shape": shape}).ljust(69).encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header) + 1) + header + b"\n" + values


def tensors():
    def file(**entries):
        header, data = {"__metadata__": {"a": "b"}}, b""
        for name, (kind, shape, size) in entries.items():
            offsets = [len(data), len(data) + size]
            header[name] = {"dtype": kind, "shape": shape, "data_offsets": offsets}
            data += bytes(range(60, 60 + size))
        text = json.dumps(header, separators=",:").encode()
        return b"\13" + struct.pack("<Q", len(text)) + text + data

    kinds = {"BF16": 2, "F16": 2, "F32": 4, "F64": 8, "I64": 8, "U8": 1}
    return [file(e=(kind, [2, 2], 4 * size)) for kind, size in kinds.items()] + [
        file(e=("F32", [2, 1], 8), id=("I32", [2], 8))
    ]


def columnar():
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = [
        pa.table({"id": ["a", None, "c"], "e": [[1.0, 2.0], None, [3.0, 4.0]]}),
        pa.table({"id": [1, 2, 3], "e": pa.array([[1, 2]] * 3, pa.list_(pa.float16(), 2))}),
        pa.table({"id": pa.array([1, None, 3], pa.int8()), "e": pa.array([1, 2, 4], pa.float32())}),
    ]
    for table in tables:
        out = io.BytesIO()
        pq.write_table(table, out, row_group_size=2, compression="none", write_statistics=False)
        yield b"\0" + out.getvalue()
        for new in pa.ipc.new_file, pa.ipc.new_stream:
            out = io.BytesIO()
            with new(out, table.schema) as writer:
                writer.write_table(table, max_chunksize=2)
            yield b"\0" + out.getvalue()


def files():
    floats = struct.pack("<4f", 1, 2.5, float("nan"), 4)
    vectors = b"\2\0\0\0" + floats[:8] + b"\2\0\0\0" + floats[8:]
    # Each starts with the number of its extension in files_fuzzer.cpp.
    each = [b"\1" + npy(kind, (2, 2), floats * 4, kind[0] == ">") for kind in ("<f16", ">f16")]
    for kind in ("<f2", "<f4", ">f8", "|b1", "|i1", ">i2", "<i4", "<u4", "<i8", ">u8"):
        values = (floats * 2)[: 4 * int(kind[2])]
        each += [b"\1" + npy(kind, shape, values, kind[0] == ">") for shape in ((2, 2), (4,))]
    each += [b"\2" + vectors, b"\3" + vectors, b"\4\2\0\0\0ab\2\0\0\0cd"]
    each += [bytes([at]) + struct.pack("<2I", 2, 2) + floats for at in (5, 6, 9)]
    each += [bytes([at]) + struct.pack("<2I", 4, 1) + b"abcd" for at in (7, 8)]
    tables = [b"a,b\n1,2\n3,NA\n", b"b,a\n1700000000,2\n1700000001,3\n", b"a,b\n", b"5,6\n"]
    each += [b"\0" + table for table in (*tables, b"+1\n18446744073709551615\n", b"-1\n-0\ninf\n")]
    each += [b"\12" + gzip.compress(vectors, mtime=0), b"\0" + gzip.compress(tables[0], 0, mtime=0)]
    seeds = [bytes([reader, 0]) + file for reader in range(3) for file in each]
    seeds += [b"\1\4" + NEXT.join(b"\0" + table for table in tables)]
    seeds += [b"\1\4" + NEXT.join([b"\0" + tables[3], each[-2], each[6], each[12]])]
    seeds += [bytes([reader, how]) + b"2\n" + each[14] for reader, how in ((0, 160), (2, 136))]
    named = [*tensors(), *columnar()]
    hows = b"\0", b"\24", b"\304id\n", b"\214e\n"
    seeds += [bytes([reader]) + how + file for reader in range(3) for how in hows for file in named]
    words = ["BOOL", "F8_E5M2", '"shape":[]', "ARROW1"]
    words += ["descr", "fortran_order", "shape", "True", "False", "(0,)", "2L", "[('a', '<f4')]"]
    return seeds, [*words, "PAR1", "\x1f\x08", NEXT.decode()]


# Each job's own flags with a good value, as a sweep has them.
COMMON = {"split": "queue", "device": "none", "threads": 2, "chunk": 3, "kernel": "plain"}
COMMON |= {"memory": "copy", "device-memory": "512M", "host-memory": "1.5GiB", "verbose": True}
COMMON |= {"precision": "f64", "delimiter": ",", "decimal": ".", "header": True}
COMMON |= {"drop-missing": True, "ignore": "z"}
SPACE = {"k": 2, "metric": "cosine", "standardize": True}
JOBS = {
    "kmeans": SPACE | {"init": "kmeans-parallel", "seed": 7, "n-init": 2, "max-iter": 9},
    "knn": SPACE | {"label-column": 1},
    "outliers": SPACE | {"top": 3, "score": "mean", "seed": 1},
    "sort": {"columns": "y", "descending": True, "piece-size": 2, "piece-sort": "merge"},
}


def words_of(options):
    words = []
    for key, value in options.items():
        words += ["-k" if key == "k" else f"--{key}"] + ([] if value is True else [str(value)])
    return words


def flags():
    lines = [
        [job, "a.csv", *words_of(own | more)] for job, own in JOBS.items() for more in ({}, COMMON)
    ]
    lines += map(
        str.split,
        [
            "kmeans a.csv -k 1..3,5 --report r.html --annotate r.csv --centroids c.fvecs --json",
            "kmeans a.csv a.csv -k 2e0 --tol 1e-3 --sample 4 --init random --labels l.npy",
            "kmeans a.csv -k 6 --init a.csv --weights w.txt --no-prune --model n.json",
            "kmeans a.csv -k 3 --refine --hierarchical --max-size 2 --checkpoint c.json",
            "kmeans a.csv -k 2 --batch 3 --max-iter 4 --weights w.txt --model n.json",
            "kmeans a.csv -k 2 --iterations 3 --checkpoint c.json --checkpoint-every 5 --resume",
            "predict m.json a.csv --metric cosine --split=0 --trace t.json --no-header",
            "knn a.csv a.csv -k 1 --indices i.ivecs --distances d.tsv --columns 1-2,z",
            "knn a.csv -k 3 --label-column z --predictions p.txt",
            "knn a.csv --radius 2.5 --pairs p.npy --groups g.csv --id-column z",
            "knn a.csv a.csv --metric cosine --min-similarity 0.9 --pairs p.tsv",
            "kmeans a.csv -k 2 --distances d.csv --representatives r.ivecs --top 2 --id-column 1",
            "outliers a.csv a.csv -k 1 --annotate o.csv",
            "sort w.txt --output o.fbin --indices i.ibin --piece-sort bitonic",
            "sweep s.json --out out --threads 1 --standardize",
            "generate --rows 9 --dims 3 --blobs 0 --seed 1 --output g.bin",
            "devices --json",
            "kmeans --help",
            "--version",
        ],
    )
    words = {f"\n{word}" for line in lines for word in line}
    words |= {"\nfirst", "\nheap", "\ntensor", "\nclblast", "..", "0x10", "1e14", "1e-5000", "KB"}
    return ["\n".join(line).encode() for line in lines], sorted(words)


def digest(values):
    """As docs/files.md defines it."""

    def mix(z):
        z = (z + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    bits = struct.unpack(f"{len(values)}Q", struct.pack(f"{len(values)}d", *values))
    return f"{sum(mix(mix(at) ^ mix(value)) for at, value in enumerate(bits)) % 2**64:016x}"


JSON_WORDS = ["null", "true", "false", "[]", "{}", '""', "[" * 64, "\\u0000", "\\ud800", "1e19"]


def model():
    rows, values = "1,2\n3,5\n-9,1\n-8,2\n", [1, 2, 3, 5, -9, 1, -8, 2]
    seeds = []
    for choice, (precision, metric) in enumerate([("f32", "euclidean"), ("f64", "cosine")]):
        shape = {"precision": precision, "metric": metric, "k": 2, "dims": 2}
        plain = {"format": "coexec-kmeans", "version": 1, **shape, "iterations": 1, "inertia": 0.5}
        plain["file_columns"] = 2
        plain["columns"] = [{"name": "x", "number": 1}, {"name": "=y", "number": 2}]
        plain |= {"standardize": None, "centroids": [[0.6, 0.8], [-8.5, 1.5]]}
        scaled = plain | {"standardize": {"mean": [1.5, 2.5], "scale": [2.5, 0.5]}}
        # The flags are those in model_fuzzer.cpp.
        fit = shape | {"rows": 4, "standardize": False, "init": "auto", "seed": 0, "n-init": 2}
        fit |= {"max-iter": 5, "tol": 1e-4, "iterations": None, "sample": 0}
        fit |= {"weights": digest([]), "data": digest(values)}
        best = {"iterations": 2, "converged": True, "inertia": 0.001, "centroids": [1, 0, 0.5, 1]}
        cases = [(2, head, each) for head in ("", "'=y,x\n") for each in (plain, scaled)]
        for start, earlier in enumerate([None, best]):
            saved = {"fingerprint": fit, "start": start, "converged": False, "best": earlier}
            cases.append((choice, "x,y\n", plain | {"checkpoint": saved}))
        for command, head, each in cases:
            table = bytes([command]) + (head + rows).encode()
            seeds.append(table + NEXT + json.dumps(each, separators=",:").encode())
    return seeds, [*JSON_WORDS, "e19", "e38", "e-40", "e154", "e307", "e-310"]


def sweep():
    made = {"generate": {"rows": 30, "dims": 2, "blobs": 2, "seed": 1}}
    once = {"repeats": 1, "warmups": 0}
    configs = [
        {"command": job, "input": "a.csv", "options": own | more, **once}
        for job, own in JOBS.items()
        for more in ({}, COMMON)
    ]
    configs += [
        {"title": "t", "command": "kmeans", "input": made, "options": {"k": 2}, "sweep": grid}
        | once
        for grid in (
            {"split": [0, "auto"], "rows": [2, 200]},
            {"split": [0, 0.0], "no_prune": [True, False]},
            {"tol": [1e-9, 0.5], "dims": [1]},
            {"k": ["1..2", 3]},
            {"chunk": [1] * 22, "seed": [0] * 22, "k": [1] * 22},
        )
    ]
    configs.append({"command": "kmeans", "input": "a.csv", "options": {"k": 6, "init": "a.csv"}})
    keys = {key for own in (*JOBS.values(), COMMON) for key in own} | {"weights", "labels", "help"}
    seeds = [json.dumps(config, separators=",:").encode() for config in configs]
    return seeds, JSON_WORDS + [f'"{key}":' for key in sorted(keys)] + ['"--help"', '"1e-5000"']


def main(target, folder):
    seeds, words = {f.__name__: f for f in (runtime, text, files, flags, model, sweep)}[target]()
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    escaped = ("".join(f"\\x{b:02x}" for b in word.encode()) for word in words + NUMBERS.split())
    (folder / "dictionary").write_text("".join(f'"{word}"\n' for word in escaped))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
