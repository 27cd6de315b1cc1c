"""The figures of the command's report, against NumPy's and scikit-learn's."""

import json
import os
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def kmeans(line):
    words = [os.environ["COEXEC"], "kmeans", *line.split(), "--json"]
    return json.loads(subprocess.check_output(words))


@pytest.mark.parametrize(
    "spreads",
    [
        [9, 3, 1],
        [1, 1 - 1e-3, 0.5, 0.4],
        [5, 1, 0.99, 0.98, 0.97],
        np.linspace(1, 0.8, 200),
        [1e4, 1, 0.1],
    ],
    ids=["apart", "first two close", "the rest close", "flat and wide", "one dominant"],
)
def test_the_picture_has_the_svds_components(spreads, tmp_path):
    draw = np.random.default_rng(0)
    noise = draw.normal(size=(500, len(spreads)))
    scores = np.linalg.qr(noise - noise.mean(axis=0))[0] * spreads
    rows = scores @ np.linalg.qr(draw.normal(size=(len(spreads),) * 2))[0] + 7
    np.save("x.npy", rows)
    kmeans("x.npy -k 1 --report r.html")
    picture = (tmp_path / "r.html").read_text().split("</svg>")[0]
    dots = np.array(re.findall(r'<circle cx="(.*?)" cy="(.*?)"', picture), float)
    left, values, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    for j in range(2):
        assert abs(np.corrcoef(dots[:, j], left[:, j])[0, 1]) > 0.9999
        share = values[j] ** 2 / (values**2).sum()
        if 0.01 < share < 0.99:
            assert f"principal component {j + 1}: {share:.0%} of variance" in picture


def test_silhouette_and_agreement():
    rows = np.random.default_rng(1).random((300, 3))
    np.save("x.npy", rows)
    labels = []
    for seed in range(5):
        kmeans(f"x.npy -k 6 --seed {seed} --labels l.npy")
        labels.append(np.load("l.npy"))
    candidate = kmeans("x.npy -k 5,6")["candidates"][1]
    assert candidate["silhouette"] == pytest.approx(silhouette_score(rows, labels[0]))
    agreement = np.mean([adjusted_rand_score(labels[0], other) for other in labels[1:]])
    assert candidate["stability"]["agreement"] == pytest.approx(agreement)


def test_parquet_gives_the_page_that_text_does(tmp_path):
    draw = np.random.default_rng(2)
    group = draw.integers(3, size=200)
    frame = pd.DataFrame({"kind": np.array(["a", "b", "c"])[group], "w": draw.integers(1, 4, 200)})
    frame["x"] = np.where(np.arange(200) % 50 == 7, np.nan, 9 * group + draw.integers(4, size=200))
    frame.to_csv("x.csv", index=False)
    frame.to_parquet("x.parquet", row_group_size=64)
    pages = []
    for name in ("x.csv", "x.parquet"):
        kmeans(f"{name} -k 3 --weights w --drop-missing --precision f64 --report r.html")
        pages.append((tmp_path / "r.html").read_text().split("</h1>")[1].split("What was")[0])
    assert pages[0] == pages[1]
    assert "kind is mostly b (100%" in pages[0]
