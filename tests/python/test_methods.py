import inspect
import json
import os
import pickle
import subprocess

import numpy as np
import pytest
import sklearn.cluster
from coexec import KMeans, MiniBatchKMeans
from sklearn.utils.estimator_checks import parametrize_with_checks
from test_kmeans import FAILING, POINTS

BATCHES = np.array_split(POINTS, 10)


@parametrize_with_checks(
    [MiniBatchKMeans(n_init=2), KMeans(refine=True, hierarchical=True)],
    expected_failed_checks=lambda _: FAILING,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_has_scikit_learns_parameters_and_defaults():
    theirs = inspect.signature(sklearn.cluster.MiniBatchKMeans).parameters
    ours = inspect.signature(MiniBatchKMeans).parameters
    assert all(ours[name].default == theirs[name].default for name in theirs)


@pytest.mark.parametrize(
    ("model", "flags"),
    [
        (KMeans(40, refine=True), ["--refine"]),
        (KMeans(40, hierarchical=True, metric="cosine"), ["--hierarchical", "--metric", "cosine"]),
        (KMeans(40, max_size=51), ["--max-size", "51"]),
        (MiniBatchKMeans(40, batch_size=100), ["--batch", "100"]),
        (
            MiniBatchKMeans(40, batch_size=100, max_iter=3, max_no_improvement=None),
            ["--batch", "100", "--iterations", "3"],
        ),
    ],
)
def test_gives_the_commands_bytes(tmp_path, model, flags):
    weights = 1.0 + np.arange(2000) % 3
    np.save(tmp_path / "x.npy", POINTS)
    np.save(tmp_path / "w.npy", weights)
    words = [
        "kmeans",
        "x.npy",
        "-k",
        "40",
        "--seed",
        "5",
        "--weights",
        "w.npy",
        "--precision",
        "f64",
        *flags,
    ]
    words += ["--labels", "l.npy", "--centroids", "c.npy", "--json"]
    report = json.loads(subprocess.check_output([os.environ["COEXEC"], *words], cwd=tmp_path))
    model.set_params(random_state=5).fit(POINTS, sample_weight=weights)
    np.testing.assert_array_equal(model.cluster_centers_, np.load(tmp_path / "c.npy"))
    np.testing.assert_array_equal(model.labels_, np.load(tmp_path / "l.npy"))
    assert (model.inertia_, model.n_iter_) == (report["inertia"], report["iterations"])
    assert getattr(model, "n_steps_", None) == report.get("batches")
    assert (
        model.inertia_
        != KMeans(40, random_state=5, metric=model.metric)
        .fit(POINTS, sample_weight=weights)
        .inertia_
    )


def fed(model, batches):
    for batch in batches:
        model.partial_fit(batch)
    return model


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_stream_goes_on_from_a_pickle_or_a_file(tmp_path, metric, dtype):
    batches = [batch.astype(dtype) for batch in BATCHES]
    half = fed(MiniBatchKMeans(20, random_state=1, metric=metric), batches[:5])
    half.save(tmp_path / "m.json")
    copies = [pickle.loads(pickle.dumps(half)), MiniBatchKMeans.load(tmp_path / "m.json")]
    whole = fed(half, batches[5:])
    for copy in copies:
        np.testing.assert_array_equal(
            fed(copy, batches[5:]).cluster_centers_, whole.cluster_centers_
        )
        assert copy.n_steps_ == 10
    np.testing.assert_array_equal(whole.labels_, whole.predict(batches[-1]))
    assert whole.inertia_ == -whole.score(batches[-1])


def test_a_model_of_lloyds_has_no_weight_and_says_so(tmp_path):
    KMeans(3, random_state=0).fit(POINTS).save(tmp_path / "m.json")
    with pytest.warns(RuntimeWarning, match="no weight"):
        MiniBatchKMeans.load(tmp_path / "m.json").partial_fit(POINTS)


def test_very_many_batches_leave_a_short_list_of_passes():
    model = MiniBatchKMeans(2, batch_size=4, max_iter=10, max_no_improvement=None).fit(POINTS)
    assert (model.n_steps_, len(model.passes_)) == (5001, 1025)


def test_batch_number_t_counts_t_times():
    model = MiniBatchKMeans(1, init=[[100.0]])
    for value in 3.0, 6.0, 13.0:
        model.partial_fit([[value]])
    assert model.cluster_centers_[0, 0] == pytest.approx((3 + 2 * 6 + 3 * 13) / 6)


def test_a_ratio_of_zero_leaves_a_starved_centroid():
    start = [[0.0] * 5, [50.0] * 5]
    kept = fed(MiniBatchKMeans(2, init=start, reassignment_ratio=0), BATCHES)
    np.testing.assert_array_equal(kept.cluster_centers_[1], start[1])
    assert np.bincount(fed(MiniBatchKMeans(2, init=start), BATCHES).predict(POINTS)).min() > 700


def test_labels_can_be_left_out():
    with_labels = MiniBatchKMeans(8, random_state=0).fit(POINTS)
    model = MiniBatchKMeans(8, random_state=0, compute_labels=False)
    np.testing.assert_array_equal(model.fit_predict(POINTS), with_labels.labels_)
    assert len(model.passes_) == len(with_labels.passes_) - 1
    assert not hasattr(model, "labels_")
    assert not hasattr(model.partial_fit(POINTS), "labels_")
    assert model.n_steps_ == with_labels.n_steps_ + 1


def test_the_first_rows_can_be_counted():
    model = MiniBatchKMeans(
        8, init="first", init_size=2000, max_iter=1, batch_size=50, random_state=0
    )
    given = MiniBatchKMeans(**model.get_params() | {"init": POINTS[:8]})
    np.testing.assert_array_equal(
        model.fit(POINTS).cluster_centers_, given.fit(POINTS).cluster_centers_
    )


def test_a_bad_batch_loses_nothing():
    model = fed(MiniBatchKMeans(8, random_state=0), BATCHES[:2])
    before = model.cluster_centers_.copy()
    for bad in np.full((9, 5), np.nan), POINTS[:, :4]:
        with pytest.raises(ValueError, match=r"NaN|features"):
            model.partial_fit(bad)
    np.testing.assert_array_equal(model.cluster_centers_, before)
    assert model.n_steps_ == 2


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (KMeans(7, max_size=285), "The least possible is 286"),
        (KMeans(max_size=0), "max_size must be an integer of at least 1"),
        (KMeans(refine="yes"), "refine must be True or False"),
        (KMeans(2, hierarchical=True, init=POINTS[:2]), "cannot start from given ones"),
        (MiniBatchKMeans(batch_size=0), "batch_size must be"),
    ],
)
def test_refusals(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(POINTS)


def test_a_pickle_from_before_these_parameters_still_fits():
    model = KMeans(3, random_state=0)
    for name in "refine", "hierarchical", "max_size":
        del model.__dict__[name]
    old = pickle.loads(pickle.dumps(model))
    assert old.get_params()["max_size"] is None
    assert old.fit(POINTS).inertia_ == KMeans(3, random_state=0).fit(POINTS).inertia_
