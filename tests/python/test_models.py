import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from coexec import KMeans
from sklearn.exceptions import NotFittedError

X = np.random.default_rng(0).normal(size=(300, 3)) * [1, 10, 100]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(line, status=0):
    done = subprocess.run(
        [sys.executable, "-m", "coexec", *line.split()], capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    return done.stdout


@pytest.mark.parametrize(("dtype", "metric"), [("f4", "cosine"), ("f8", "euclidean")])
def test_save_writes_the_commands_model(dtype, metric):
    rows = X.astype(dtype)
    np.save("x.npy", rows)
    command(f"kmeans x.npy -k 4 --seed 3 --metric {metric} --model theirs.json")
    model = KMeans(4, random_state=3, metric=metric).fit(rows)
    model.save(Path("ours.json"))
    assert Path("ours.json").read_bytes() == Path("theirs.json").read_bytes()
    loaded = KMeans.load("theirs.json")
    assert loaded.cluster_centers_.tobytes() == model.cluster_centers_.tobytes()
    assert (loaded.n_clusters, loaded.metric, loaded.n_iter_) == (4, metric, model.n_iter_)
    assert np.array_equal(loaded.predict(rows), model.labels_)
    assert loaded.score(rows) == -model.inertia_


def test_a_weighted_fit_records_the_commands_distance():
    weights = np.arange(len(X)) % 4 / 2
    np.save("x.npy", X)
    np.save("w.npy", weights)
    command("kmeans x.npy -k 4 --seed 3 --weights w.npy --model theirs.json")
    model = KMeans(4, random_state=3).fit(X, sample_weight=weights)
    model.save("ours.json")
    assert Path("ours.json").read_bytes() == Path("theirs.json").read_bytes()
    saved = json.loads(Path("ours.json").read_text())
    assert saved["rms_distance"] == (model.inertia_ / weights.sum()) ** 0.5


@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_a_standardised_model_of_named_columns(precision):
    frame = pd.DataFrame(X, columns=["a", "é", "c"])
    frame.assign(who="x")[["who", *frame]].to_csv("x.csv", index=False)
    command(
        f"kmeans x.csv -k 4 --standardize --precision {precision} "
        "--model m.json --labels l.npy --distances d.npy"
    )
    model = KMeans.load("m.json")
    assert list(model.feature_names_in_) == list(frame)
    assert np.array_equal(model.predict(frame), np.load("l.npy"))
    assert np.array_equal(model.transform(frame).min(axis=1), np.load("d.npy"))
    model.save("again.json")
    assert Path("again.json").read_bytes() == Path("m.json").read_bytes()

    model.fit(frame[["c", "a"]]).save("refit.json")
    assert json.loads(Path("refit.json").read_text())["standardize"] is None
    command("predict refit.json x.csv --labels l.npy")
    assert np.array_equal(model.labels_, np.load("l.npy"))


@pytest.mark.filterwarnings("error")
def test_the_packages_command_reads_parquet():
    lists = pa.FixedSizeListArray.from_arrays(X.ravel(), 3)
    pq.write_table(pa.table({"v": lists}), "x.parquet")
    command("kmeans x.parquet -k 4 --model m.json --labels l.parquet")
    assert (
        KMeans.load("m.json").predict(lists).tolist()
        == pq.read_table("l.parquet")["cluster"].to_pylist()
    )
    assert command("--version").startswith("coexec ")
    command("kmeans", status=2)


def test_the_releases_model_and_checkpoint_load():
    for name in "model.json", "checkpoint.json":
        path = Path(__file__).parents[1] / "release" / name
        assert (
            KMeans.load(path).cluster_centers_.tolist() == json.loads(path.read_text())["centroids"]
        )


def test_refusals():
    with pytest.raises(NotFittedError):
        KMeans().save("m.json")
    with pytest.raises(FileNotFoundError):
        KMeans.load("m.json")
    model = KMeans(2).fit(X)
    with pytest.raises(ValueError, match="cannot write none/m"):
        model.save("none/m.json")
    model.save("m.json")
    text = Path("m.json").read_text()
    for damaged, saying in (
        (text[:-9], "not a whole model"),
        (text.replace('"version": 1', '"version": 99'), "newer"),
    ):
        Path("m.json").write_text(damaged)
        with pytest.raises(ValueError, match=saying):
            KMeans.load("m.json")
