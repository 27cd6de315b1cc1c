import os
import subprocess
import sys

import coexec
import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

POINTS = np.random.default_rng(0).standard_normal((500, 4))


def test_neighbours_and_outliers_agree_with_scikit_learn():
    distances, indices = NearestNeighbors(n_neighbors=6).fit(POINTS).kneighbors()
    found = coexec.knn(POINTS, k=6)
    np.testing.assert_array_equal(found.indices, indices)
    np.testing.assert_allclose(found.distances, distances)
    narrow = coexec.knn(POINTS.astype(np.float32), POINTS[7:9].tolist())
    assert (narrow.indices.tolist(), narrow.distances.dtype) == ([[7], [8]], np.float32)
    assert coexec.knn(POINTS, POINTS[:0], 3).indices.shape == (0, 3)
    for score, scores in (("kth", distances[:, -1]), ("mean", distances.mean(1))):
        rows, values = coexec.outliers(POINTS, 6, 5, score=score)
        np.testing.assert_array_equal(rows, np.argsort(-scores)[:5])
        np.testing.assert_allclose(values, scores[rows])


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", ">i4", "u4", "i8", "u8", "f2", "f4", "f8"])
@pytest.mark.parametrize("count", [0, 30000])
def test_sorting_is_numpys_stable_sort(dtype, count):
    values = np.random.default_rng(1).integers(-9999, 9999, 2 * count).astype(dtype)[::2]
    np.testing.assert_array_equal(coexec.sort(values), np.sort(values), strict=True)
    np.testing.assert_array_equal(coexec.sort(values, descending=True), np.sort(values)[::-1])
    np.testing.assert_array_equal(coexec.argsort(values), np.argsort(values, kind="stable"))


def test_bad_input():
    with pytest.raises(ValueError, match="1-D"):
        coexec.sort(POINTS)
    with pytest.raises(TypeError, match="complex128"):
        coexec.argsort([1j])
    with pytest.raises(coexec.Error, match="queries have 1 columns"):
        coexec.knn(POINTS, [[1]])


def test_with_and_without_a_driver(tmp_path):
    assert any(device.compute_units > 0 and device.platform for device in coexec.devices())
    code = "import coexec; print(coexec.devices(), coexec.sort([2, 1]))"
    environment = os.environ | {"OCL_ICD_VENDORS": str(tmp_path)}
    environment.pop("OCL_ICD_FILENAMES", None)
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"[] [1 2]\n"
