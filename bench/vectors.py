"""Real vectors, made from public models. They are kept in the peers' environment once made.

- `tokens`: the token vectors of distilgpt2 (Hugging Face, Apache 2.0), 50,257 x 768.
- `sentences`: all-MiniLM-L6-v2 (Sentence Transformers, Apache 2.0) on lines of the comments and
  docstrings of Python's library and of the peers, 80,000 x 384.
- `corpus`: the same on 200,000 lines. They may be shorter, so that many are near-duplicates.
"""

import re
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
PROSE = re.compile(r"^[ #]*([A-Za-z]+(?:[,.]? [A-Za-z']+){5,}\.?)$", re.MULTILINE)
WORDS = re.compile(r"^[ #]*([A-Za-z]\S*(?: \S+){3,15})$", re.MULTILINE)


def tokens() -> Vectors:
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download("distilbert/distilgpt2", "model.safetensors"), "np") as weights:
        return np.asarray(weights.get_tensor("transformer.wte.weight"), np.float32)


def lines_like(pattern: re.Pattern[str], count: int) -> list[str]:
    folders = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")]
    files = [file for folder in folders for file in folder.rglob("*.py")]
    lines = {line for file in files for line in pattern.findall(file.read_text(errors="ignore"))}
    ordered = sorted(lines)
    return [ordered[i] for i in np.random.default_rng(0).permutation(len(ordered))[:count]]


def embed(lines: list[str]) -> Vectors:
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    name = "Xenova/all-MiniLM-L6-v2"
    model = InferenceSession(hf_hub_download(name, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.padding = None
    encoder = tokenizer.compile()
    ids = [encoder.encode(line).ids for line in lines]
    lengths = np.array([len(line) for line in ids])
    vectors = np.empty((len(ids), 384), np.float32)
    # Lines of one length need no padding.
    for length in np.unique(lengths):
        alike = np.flatnonzero(lengths == length)
        for rows in np.array_split(alike, 1 + len(alike) // 128):
            batch = np.array([ids[row] for row in rows])
            inputs = {"input_ids": batch, "attention_mask": batch * 0 + 1}
            vectors[rows] = model.run(None, inputs | {"token_type_ids": batch * 0})[0].mean(axis=1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


MAKERS: dict[str, Callable[[], Vectors]] = {
    "tokens": tokens,
    "sentences": lambda: embed(lines_like(PROSE, 80_000)),
    "corpus": lambda: embed(lines_like(WORDS, 200_000)),
}


def real_vectors(name: str) -> Path:
    """The file of the vectors, in a random order of rows."""
    path = Path(sys.prefix) / f"{name}.npy"
    if not path.exists():
        vectors = MAKERS[name]()
        draft = path.with_suffix(".draft.npy")
        np.save(draft, np.random.default_rng(0).permutation(vectors))
        draft.rename(path)
    return path
