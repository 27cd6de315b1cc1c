import inspect
import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.cluster
from coexec import KMeans, devices
from PIL import Image
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

DEVICE = os.environ.get("COEXEC_TEST_DEVICE") or str(
    [device.type for device in devices()].index("CPU")
)
POINTS = np.random.default_rng(0).standard_normal((2000, 5))
FAILING = {
    "check_sample_weight_equivalence_on_dense_data": "Seeding picks rows by their place in the "
    "data, so repeating and shuffling them changes the start. scikit-learn's KMeans fails it too."
}


@parametrize_with_checks([KMeans(n_init=2)], expected_failed_checks=lambda _: FAILING)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_has_scikit_learns_parameters_and_defaults():
    theirs = inspect.signature(sklearn.cluster.KMeans).parameters
    ours = inspect.signature(KMeans).parameters
    assert all(ours[name].default == theirs[name].default for name in theirs)


def test_agrees_with_scikit_learn_from_the_same_start():
    weights = np.arange(2000) % 3
    ours, theirs = (
        kind(7, init=POINTS[:7]).fit(POINTS, sample_weight=weights)
        for kind in (KMeans, sklearn.cluster.KMeans)
    )
    assert ours.n_iter_ == theirs.n_iter_
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    np.testing.assert_allclose(ours.transform(POINTS[7:]), theirs.transform(POINTS[7:]))
    assert ours.score(POINTS) == pytest.approx(theirs.score(POINTS))
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_commands_bytes_under_any_split(dtype, tmp_path):
    np.save(tmp_path / "x.npy", POINTS.astype(dtype))
    words = "kmeans x.npy -k 6 --seed 3 --n-init 2 --metric cosine --centroids c.npy --json"
    command = [os.environ.get("COEXEC", "coexec"), *words.split()]
    report = json.loads(subprocess.check_output(command, cwd=tmp_path))
    for sharing in ({}, {"device": DEVICE, "split": 50, "n_threads": 3}):
        model = KMeans(6, random_state=3, n_init=2, metric="cosine", **sharing).fit(
            POINTS.astype(dtype)
        )
        assert model.cluster_centers_.tobytes() == np.load(tmp_path / "c.npy").tobytes()
        assert (model.inertia_, model.n_iter_) == (report["inertia"], report["iterations"])
        assert (model.passes_[-1]["device_share"] > 0) == bool(sharing)


def test_any_layout_gives_the_same_and_a_mapped_array_is_not_copied(tmp_path):
    expected = KMeans(3, random_state=0).fit(POINTS).inertia_
    frame = pd.DataFrame(POINTS, columns=list("abcde"))
    for data in (POINTS.tolist(), np.repeat(POINTS, 2, 1)[:, ::2], POINTS.astype(">f8"), frame):
        model = pickle.loads(pickle.dumps(KMeans(3, random_state=0).fit(data)))
        assert model.inertia_ == expected
    assert list(model.feature_names_in_) == list("abcde")

    np.save(tmp_path / "x.npy", np.tile(POINTS, (100, 1)))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    tracemalloc.start()
    KMeans(3, max_iter=2).fit(mapped)
    assert tracemalloc.get_traced_memory()[1] < mapped.nbytes / 10
    tracemalloc.stop()


def test_errors_and_warnings():
    with pytest.raises(TypeError, match=r"[Ss]parse"):
        KMeans(2).fit(scipy.sparse.eye(5, format="csr"))
    with pytest.raises(ValueError, match="row 1, column 0: NaN"):
        KMeans(2).fit([[0], [np.nan], [1]])
    for bad in (
        {"n_clusters": 0},
        {"init": "best"},
        {"split": 101},
        {"device": "no such"},
        {"n_init": 0.5},
    ):
        with pytest.raises(ValueError):
            KMeans(**bad).fit(POINTS)
    with pytest.warns(ConvergenceWarning, match="fewer distinct rows"):
        KMeans(3).fit([[1], [1], [5], [5]])
    with pytest.warns(ConvergenceWarning, match="only 2 of the 4 rows have a weight above zero"):
        KMeans(3).fit([[1], [2], [5], [6]], sample_weight=[1, 0, 0, 1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_under_cosine_only_a_centroids_direction_counts(dtype):
    rows = POINTS.astype(dtype)
    model = KMeans(6, metric="cosine", random_state=0).fit(rows)
    np.testing.assert_array_equal(model.predict(rows), model.labels_)
    assert model.score(rows) == -model.inertia_
    distances = model.transform(rows)

    model.cluster_centers_ *= np.array([[1], [8], [0.125], [1], [64], [2]], dtype)
    np.testing.assert_array_equal(model.predict(rows), model.labels_)
    assert model.score(rows) == pytest.approx(-model.inertia_)
    np.testing.assert_allclose(model.transform(rows), distances, atol=1e-6)


def test_a_function_makes_the_starts():
    def start(rows, k, random_state):
        calls.append(random_state.randint(1000))
        return rows[calls[-1] :][:k]

    calls = []
    best = KMeans(4, init=start, random_state=0).fit(POINTS).inertia_
    assert len(calls) == 10
    assert best == min(KMeans(4, init=POINTS[at:][:4]).fit(POINTS).inertia_ for at in calls)


def inertia(k, **sharing):
    return KMeans(k, random_state=0, **sharing).fit(POINTS).inertia_


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_workers_of_every_kind_after_a_device_was_opened():
    expected = [inertia(k, device=DEVICE, split=50) for k in (2, 3)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(inertia, (2, 3)).get(timeout=120) == expected
    assert (
        joblib.Parallel(2, backend="threading")(joblib.delayed(inertia)(k) for k in (2, 3))
        == expected
    )
    search = GridSearchCV(
        make_pipeline(StandardScaler(), KMeans()), {"kmeans__n_clusters": [2, 9]}, n_jobs=2
    )
    assert search.fit(POINTS).best_params_ == {"kmeans__n_clusters": 9}


def test_ctrl_c_stops_a_fit_while_other_threads_run():
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    began = time.monotonic()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        KMeans(50, n_init=10**7).fit(POINTS)
    signal.signal(signal.SIGINT, before)
    assert time.monotonic() - began < 60
    assert inertia(2) > inertia(3)


def test_the_example_quantises_a_picture(tmp_path):
    Image.radial_gradient("L").save(tmp_path / "in.png")
    example = Path(__file__).resolve().parents[2] / "examples" / "quantise.py"
    subprocess.run([sys.executable, example, "in.png", "out.png", "5"], cwd=tmp_path, check=True)
    assert len(Image.open(tmp_path / "out.png").getcolors()) == 5
