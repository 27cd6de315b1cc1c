"""Runs the commands of docs/corpus.md, and checks what the page says of their results."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from conftest import COMMAND, ROOT, vectors, write_shards


def test_the_page(coexec):
    values = vectors(2100, 48, "f2")
    write_shards(values, [500, 1200], "embeddings")
    Path("embeddings/_SUCCESS").touch()
    write_shards(values[:70], [], "new")
    Path("bin").mkdir()
    Path("bin/coexec").symlink_to(COMMAND)
    environment = os.environ | {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}
    blocks = re.findall(
        r"```(sh|python)\n(.*?)```", (ROOT / "docs/corpus.md").read_text(), re.DOTALL
    )
    assert len(blocks) >= 4
    for language, text in blocks:
        program = ["bash", "-ec"] if language == "sh" else [sys.executable, "-c"]
        subprocess.run([*program, text], env=environment, check=True)

    clusters = pd.read_parquet("clusters.parquet").set_index("id").cluster
    assert len(clusters) == 2100 and clusters.nunique() == 50
    examples = pd.read_csv("examples.csv")
    assert len(examples) == 150 and list(examples) == ["cluster", "row", "distance", "id"]
    assert np.array_equal(pd.read_parquet("new_clusters.parquet").cluster, clusters[:70])
    groups = pd.read_parquet("groups.parquet")
    assert np.array_equal(groups.group[3::7], groups.group[0::7])
    assert len(pd.read_parquet("pairs.parquet")) == 300
    assert len(pd.read_parquet("deduplicated.parquet")) == 1800
    assert set(pd.read_csv("seen.csv")["query"]) == set(range(70))
    assert len(pd.read_csv("strange.csv")) == 20
