"""Runs contenders in processes of their own, interleaved, and prints tables."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import workloads
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"


@dataclass(frozen=True)
class Settings:
    folder: Path
    workloads: Mapping[str, workloads.Workload]
    repeats: int
    device: str
    full: bool
    baseline: Path | None

    def save(self, values: NDArray[Any], name: str = "data") -> Path:
        path = self.folder / f"{name}.npy"
        np.save(path, values)
        return path


@dataclass(frozen=True)
class Run:
    seconds: float
    """The work alone, as the contender timed it."""
    process_seconds: float
    report: dict[str, Any]


Contender = Callable[[], Run]


def contender(*words: object, environment: Mapping[str, str] | None = None) -> Contender:
    """A command that prints JSON with its `seconds`."""

    def run() -> Run:
        start = time.perf_counter()
        done = subprocess.run(
            [str(word) for word in words],
            env={**os.environ, **(environment or {})},
            capture_output=True,
            check=False,
        )
        elapsed = time.perf_counter() - start
        if done.returncode != 0:
            sys.exit(f"{words} failed:\n{done.stderr.decode()}")
        report = json.loads(done.stdout)
        seconds = report["seconds"]
        return Run(seconds["run"] if isinstance(seconds, dict) else seconds, elapsed, report)

    return run


def coexec(*words: object, environment: Mapping[str, str] | None = None) -> Contender:
    return contender(BUILD / "coexec", *words, "--json", environment=environment)


def peer(name: str, *words: object) -> Contender:
    return contender(sys.executable, "-B", ROOT / "bench" / "peers.py", name, *words)


def race(
    contenders: Mapping[str, Contender],
    repeats: int,
    rivals: Iterable[str] = (),
    by: Callable[[Run], float] = lambda run: run.seconds,
) -> dict[str, Run]:
    """Each contender's best run. A rival that takes twice as long as another is run only once."""
    best = {name: run() for name, run in contenders.items()}
    times = {name: best[name].seconds for name in rivals}
    hopeless = {name for name, seconds in times.items() if seconds > 2 * min(times.values())}
    for _ in range(repeats - 1):
        for name, run in contenders.items():
            if name not in hopeless:
                best[name] = min(best[name], run(), key=by)
    return best


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, each row as soon as it is known."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        cells = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row]
        print(f"| {' | '.join(cells)} |", flush=True)
