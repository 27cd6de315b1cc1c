import numpy as np
import pytest
import sklearn.neighbors
from coexec import NearestNeighbors
from sklearn.cluster import DBSCAN
from sklearn.utils.estimator_checks import parametrize_with_checks

BASE, QUERIES = np.split(np.random.default_rng(0).normal(size=(460, 5)), [400])


@parametrize_with_checks([NearestNeighbors()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("queries", [QUERIES, None])
@pytest.mark.parametrize(("metric", "radius"), [("minkowski", 1.2), ("cosine", 0.1)])
def test_order_and_units_are_scikit_learns(queries, metric, radius):
    ours, theirs = (
        kind(n_neighbors=4, radius=radius, metric=metric, algorithm="brute").fit(BASE)
        for kind in (NearestNeighbors, sklearn.neighbors.NearestNeighbors)
    )
    calls = [
        lambda model: model.kneighbors(queries),
        lambda model: [model.kneighbors(queries, 7, return_distance=False)],
        lambda model: model.radius_neighbors(queries),
        lambda model: model.radius_neighbors(queries, 2 * radius, sort_results=True),
        lambda model: [model.radius_neighbors(queries, 0, return_distance=False)],
        lambda model: [model.kneighbors_graph(queries, mode="distance").toarray()],
        lambda model: [model.radius_neighbors_graph(queries).toarray()],
    ]
    for call in calls:
        for found, right in zip(call(ours), call(theirs), strict=True):
            assert (found.dtype, found.shape) == (right.dtype, right.shape)
            for one, other in zip(found, right, strict=True):
                np.testing.assert_allclose(one, other, atol=1e-12)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_neighbours_distance_is_a_radius_that_reaches_it(dtype, metric):
    model = NearestNeighbors(metric=metric).fit(BASE.astype(dtype))
    for query, distances, indices in zip(QUERIES, *model.kneighbors(QUERIES), strict=True):
        found = model.radius_neighbors([query], distances[-1], sort_results=True)
        assert np.array_equal(found[1][0], indices) and np.array_equal(found[0][0], distances)


def test_copies_are_neighbours_and_a_graph_serves_dbscan():
    twice = np.concatenate([BASE, BASE[:3]])
    assert NearestNeighbors(radius=0).fit(twice).radius_neighbors()[1][400].tolist() == [0]
    graph = (
        NearestNeighbors()
        .fit(BASE)
        .radius_neighbors_graph(BASE, mode="distance", sort_results=True)
    )
    assert np.array_equal(
        DBSCAN(1, metric="precomputed").fit_predict(graph), DBSCAN(1).fit_predict(BASE)
    )


def test_opposite_rows_are_within_a_cosine_radius_of_two():
    rows = np.vstack([BASE, -BASE]).astype("f4")
    distances, _ = NearestNeighbors(metric="cosine", radius=2).fit(rows).radius_neighbors(rows)
    assert np.stack(distances).shape == (800, 800) and np.stack(distances).max() == 2


def test_refusals():
    for wrong in {"metric": "manhattan"}, {"p": 1}, {"metric_params": {"w": 1}}:
        with pytest.raises(ValueError, match="metric must be"):
            NearestNeighbors(**wrong).fit(BASE)
    model = NearestNeighbors().fit(BASE)
    for call, saying in [
        (lambda: model.kneighbors(n_neighbors=400), "only 399"),
        (lambda: model.radius_neighbors(radius=-1), "radius"),
        (lambda: model.radius_neighbors(radius=np.nan), "radius"),
        (lambda: model.radius_neighbors(QUERIES * np.nan), "NaN"),
        (lambda: model.kneighbors(QUERIES[:, :2]), "2 features"),
    ]:
        with pytest.raises(ValueError, match=saying):
            call()
