"""Lends engines to calls, so that only the first pays to open a device and build its kernels."""

import atexit
import numbers
import operator
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._core import Engine, Error, Metric

_idle: dict[tuple[str, str, float, int], list[Engine]] = {}
atexit.register(_idle.clear)
os.register_at_fork(after_in_child=_idle.clear)


def count(value: SupportsIndex, name: str, least: int = 1) -> int:
    if not isinstance(value, numbers.Integral) or not least <= operator.index(value) < 2**48:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}")
    return operator.index(value)


def switch(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def metric_named(name: str) -> Metric:
    if name not in Metric.__members__:
        raise ValueError(f"metric must be 'euclidean' or 'cosine', not {name!r}")
    return Metric[name]


def laid_out(values: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """With no copy, if they are so already."""
    return np.require(np.asarray(values), dtype, ["C_CONTIGUOUS", "ALIGNED"])


@contextmanager
def engine_for(
    device: str | int,
    split: str | float,
    n_threads: int | None,
    empty_clusters: type[Warning] = RuntimeWarning,
) -> Iterator[Engine]:
    policy = split if isinstance(split, str) else "fixed"
    if isinstance(split, str) and split not in ("auto", "queue"):
        raise ValueError(f"split must be 'auto', 'queue' or a percentage, not {split!r}")
    threads = 0 if n_threads is None else min(count(n_threads, "n_threads"), 2**31)
    key = (str(device), policy, 0.0 if isinstance(split, str) else float(split), threads)
    idle = _idle.setdefault(key, [])
    try:
        engine = idle.pop()
    except IndexError:
        engine = Engine(*key)

    def give_back() -> list[str]:
        engine.take_passes()
        notices = engine.take_notices()
        idle.append(engine)
        return notices

    # One that is interrupted is not given back, as it may still have a cancellation pending.
    try:
        yield engine
    except Error:
        give_back()
        raise
    for notice in give_back():
        warnings.warn(
            notice, empty_clusters if "no rows" in notice else RuntimeWarning, stacklevel=4
        )
