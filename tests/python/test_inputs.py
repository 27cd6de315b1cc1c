import sys
import tracemalloc
from types import SimpleNamespace

import coexec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from coexec import KMeans, NearestNeighbors

X = np.random.default_rng(0).normal(size=(300, 6)).astype("f4")
FIXED = pa.FixedSizeListArray.from_arrays(X.ravel(), 6)
LISTS = FIXED.cast(pa.list_(pa.float32()))


class Tensor:
    """As much of PyTorch's as is used, since that is too large to install for a test."""

    device, dtype = SimpleNamespace(type="cpu"), "torch.float32"

    def detach(self):
        return SimpleNamespace(numpy=lambda: X)


class OnlyDlpack:
    __dlpack__, __dlpack_device__ = X.__dlpack__, X.__dlpack_device__


def fit(rows):
    return KMeans(4, random_state=1).fit(rows).cluster_centers_


def expect_same(rows, values=X):
    assert fit(rows).tobytes() == fit(values).tobytes()
    assert np.array_equal(
        coexec.knn(rows, rows, 3).distances, coexec.knn(values, values, 3).distances
    )
    assert np.array_equal(coexec.outliers(rows, 3).scores, coexec.outliers(values, 3).scores)


@pytest.mark.parametrize(
    "rows",
    [
        FIXED,
        LISTS,
        pa.chunked_array([FIXED]),
        pa.FixedShapeTensorArray.from_numpy_ndarray(X),
        pa.table({"v": FIXED}),
        pl.Series(FIXED),
        pl.DataFrame({"v": pl.Series(LISTS)}),
        pd.Series(pd.arrays.ArrowExtensionArray(FIXED)),
        OnlyDlpack(),
        Tensor(),
    ],
)
def test_containers_that_need_no_copy(rows, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor))
    expect_same(rows)
    assert np.shares_memory(NearestNeighbors().fit(rows)._fit_X, X)


@pytest.mark.parametrize(
    "rows",
    [
        pa.chunked_array([LISTS[:100], LISTS[:0], LISTS[100:]]),
        pa.table({f"c{j}": column.copy() for j, column in enumerate(X.T)}),
        pl.DataFrame(X),
        pl.concat([pl.Series(FIXED[:7]), pl.Series(FIXED[7:])]),
        pd.DataFrame({"v": list(X)}),
        pd.Series(list(X)).to_numpy(),
    ],
)
def test_containers_that_do(rows):
    expect_same(rows)


def test_frames_of_float16():
    halves = X.astype("f2")
    expect_same(pd.DataFrame(halves), halves)


def test_slices_and_memory_maps(tmp_path):
    for rows in FIXED[50:200], LISTS[50:200], pl.Series(LISTS)[50:200]:
        expect_same(rows, X[50:200])
    np.save(tmp_path / "x.npy", X)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    expect_same(mapped)
    assert np.shares_memory(NearestNeighbors().fit(mapped)._fit_X, mapped)


def test_pytorch_where_it_is_installed():
    torch = pytest.importorskip("torch")
    tensor = torch.from_numpy(X).requires_grad_()
    expect_same(tensor)
    expect_same(tensor.half(), X.astype("f2"))
    expect_same(tensor.bfloat16(), tensor.bfloat16().float().detach().numpy())
    assert np.shares_memory(NearestNeighbors().fit(tensor)._fit_X, X)
    with pytest.raises(TypeError, match="on meta"):
        fit(tensor.to("meta"))


@pytest.mark.parametrize("frame", [lambda table: table, pl.from_arrow, pa.Table.to_pandas])
def test_a_frame_with_other_columns_nulls_or_ragged_lists(frame):
    with pytest.warns(RuntimeWarning, match="only column 'v'"):
        assert np.array_equal(fit(frame(pa.table({"tokens": [[7]] * 300, "v": LISTS}))), fit(X))
    for columns, saying in [
        ({"a": LISTS, "b": LISTS}, "several columns of vectors: 'a', 'b'"),
        ({"v": [None] + [[1.0, 2.0]] * 5}, "row 0, column 'v': the list is null"),
        ({"v": [[1.0, 2.0]] * 5 + [None]}, "row 5, column 'v': the list is null"),
        ({"v": [[1.0, 2.0]] * 5 + [[3.0]]}, "row 5, column 'v': the list has 1 values"),
        ({"v": [[1.0, 2.0]] * 5 + [[3.0, None]]}, "row 5, column"),
    ]:
        with pytest.raises(ValueError, match=saying):
            fit(frame(pa.table(columns)))


def test_float16_stays_narrow():
    halves = np.random.default_rng(0).normal(size=(20000, 64)).astype("f2")
    weights = np.arange(20000) % 3 / 7
    model = KMeans(4, random_state=0, max_iter=3, metric="cosine")
    tracemalloc.start()
    labels = model.fit(halves, sample_weight=weights).predict(halves)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < halves.nbytes / 4
    narrow = model.cluster_centers_, model.transform(halves[:9])
    model.fit(halves.astype("f4"), sample_weight=weights)
    assert np.array_equal(model.labels_, labels)
    assert model.cluster_centers_.tobytes() == narrow[0].tobytes()
    assert np.array_equal(model.transform(halves[:9].astype("f4")), narrow[1])
