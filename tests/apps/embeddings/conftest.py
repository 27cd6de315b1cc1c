import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROOT = Path(__file__).resolve().parents[3]
COMMAND = os.environ.get("COEXEC", str(ROOT / "build" / "coexec"))
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n"]


class Command:
    """Runs in the test's own folder."""

    stderr = ""

    def run(self, line, status=0, ranks=1, **options):
        words = line.split() if isinstance(line, str) else list(map(str, line))
        launcher = [*MPIRUN, str(ranks)] if ranks > 1 else []
        done = subprocess.run(
            [*launcher, COMMAND, *words], capture_output=True, timeout=300, **options
        )
        self.stderr = done.stderr.decode(errors="replace")
        assert status is None or done.returncode == status, self.stderr
        return done

    def __call__(self, line, **options):
        return json.loads(self.run(line + " --json", **options).stdout)

    def refuses(self, line, *sayings, status=1):
        assert self.run(line, status).stdout == b""
        *notices, error = self.stderr.splitlines()
        assert error.startswith("coexec: error: ") and "error" not in "".join(notices)
        for saying in sayings:
            assert saying in error

    def fit(self, inputs, more="", **options):
        """All that a fit gives, as bytes."""
        outputs = ["labels.npy", "centroids.npy", "distances.npy", "representatives.npy"]
        flags = " ".join(f"--{name[:-4]} {name}" for name in outputs)
        self.report = self(f"kmeans {inputs} -k 5 {flags} {more}", **options)
        return self.report["inertia"], [Path(name).read_bytes() for name in outputs]

    def fit_values(self, values, more=""):
        np.save("same.npy", values)
        return self.fit("same.npy", more)


@pytest.fixture
def coexec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command()


@pytest.fixture(scope="session")
def device():
    listed = json.loads(subprocess.check_output([COMMAND, "devices", "--json"]))["devices"]
    return os.environ.get("COEXEC_TEST_DEVICE") or next(
        str(one["index"]) for one in listed if one["type"] == "CPU"
    )


def vectors(rows=600, dims=12, dtype="f4", seed=0):
    """Blobs in which every seventh row nearly repeats the one three before it."""
    draw = np.random.default_rng(seed)
    values = draw.normal(size=(9, dims))[draw.integers(9, size=rows)] * 2 + draw.normal(
        size=(rows, dims)
    )
    values[3::7] = values[0::7][: len(values[3::7])] * 1.001
    return values.astype(dtype)


def lists(values, kind="fixed"):
    flat, width = pa.array(values.ravel()), values.shape[1]
    fixed = pa.FixedSizeListArray.from_arrays(flat, width)
    if kind == "tensor":
        return pa.FixedShapeTensorArray.from_numpy_ndarray(values)
    return fixed if kind == "fixed" else fixed.cast(getattr(pa, kind)(flat.type))


def corpus(values, first=0, kind="fixed"):
    numbers = range(first, first + len(values))
    return pa.table(
        {
            "id": pa.array([f"doc-{row}" for row in numbers], pa.string()),
            "text": pa.array([f'={row}, "é"\n' for row in numbers], pa.string()),
            "embedding": lists(values, kind),
            "year": pa.array([1990 + row % 7 for row in numbers], pa.int16()),
        }
    )


def write_shards(values, cuts, folder="shards"):
    Path(folder).mkdir()
    for number, (first, end) in enumerate(zip([0, *cuts], [*cuts, len(values)], strict=True)):
        table = corpus(values[first:end], first)
        pq.write_table(
            table,
            f"{folder}/part-{4 * number + 2}.parquet",
            row_group_size=max(70, len(values) // 20),
        )


def safetensors(tensors):
    """By hand, since NumPy has no bfloat16. Each is a type's name and an array of its bits."""
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, (kind, array) in tensors.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data
