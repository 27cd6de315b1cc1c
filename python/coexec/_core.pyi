import enum
import os
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]

version: str

class Error(ValueError): ...

class Metric(enum.Enum):
    euclidean = 0
    cosine = 1

class Init(enum.Enum):
    automatic = 0
    plus_plus = 1
    parallel = 2
    random = 3
    first = 4

class FitSettings:
    k: int
    init: Init
    seed: int
    starts: int
    max_iterations: int
    tolerance: float
    iterations: int | None
    metric: Metric
    refine: bool
    hierarchical: bool
    max_size: int
    batch: int
    seeding_rows: int
    replaces_starved: bool
    labels: bool

_Fit: TypeAlias = tuple[_Array, _Array, float, int, list[tuple[int, float]], int, _Array]

class Engine:
    def __init__(self, device: str, policy: str, percent: float, threads: int, /) -> None: ...
    def take_notices(self) -> list[str]: ...
    def take_passes(self) -> list[dict[str, Any]]: ...
    def fit(
        self, rows: _Array, weights: _Array, start: _Array, settings: FitSettings, /
    ) -> _Fit: ...
    def partial_fit(
        self,
        rows: _Array,
        weights: _Array,
        centroids: _Array,
        batches: int,
        seen: _Array,
        settings: FitSettings,
        /,
    ) -> _Fit: ...
    def predict(
        self, rows: _Array, weights: _Array, centroids: _Array, metric: Metric, /
    ) -> tuple[_Array, float]: ...
    def transform(self, rows: _Array, centroids: _Array, metric: Metric, /) -> _Array: ...
    def knn(
        self, base: _Array, queries: _Array, itself: bool, k: int, metric: Metric, /
    ) -> tuple[_Array, _Array]: ...
    def within(
        self, base: _Array, queries: _Array, itself: bool, radius: float, metric: Metric, /
    ) -> tuple[_Array, _Array, _Array]: ...
    def outliers(
        self, rows: _Array, k: int, top: int, mean: bool, metric: Metric, /
    ) -> tuple[list[int], list[float]]: ...
    def sort(self, values: _Array, descending: bool, /) -> _Array: ...
    def argsort(self, values: _Array, descending: bool, /) -> _Array: ...

_Columns: TypeAlias = list[tuple[str, int, bool]]

def save_model(
    path: str | os.PathLike[str],
    centroids: _Array,
    doubles: bool,
    metric: Metric,
    iterations: int,
    inertia: float,
    columns: _Columns,
    file_columns: int,
    means: list[float],
    scales: list[float],
    batches: int,
    weights: list[float],
    rms_distance: float,
    /,
) -> None: ...
def parse_model(
    name: str, text: bytes, /
) -> tuple[
    _Array,
    bool,
    Metric,
    int,
    float,
    _Columns,
    int,
    list[float],
    list[float],
    int,
    list[float],
    float,
]: ...
def devices() -> list[tuple[str, str, str, int, int, bool]]: ...
