"""Other libraries' containers as NumPy arrays, with no copy where their layout allows.

None of those libraries is imported: whoever has made such a container already has.
"""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def _is_a(values: object, module: str, *classes: str) -> bool:
    library = sys.modules.get(module)
    return library is not None and isinstance(values, tuple(getattr(library, c) for c in classes))


def _width_of(lengths: NDArray[Any], nulls: NDArray[np.bool_], column: str) -> int:
    """The one length that all the lists have."""
    if nulls.any():
        raise ValueError(f"row {nulls.argmax()}{column}: the list is null")
    width = int(lengths[0]) if len(lengths) else 0
    if (odd := lengths != width).any():
        raise ValueError(
            f"row {odd.argmax()}{column}: the list has {lengths[odd.argmax()]} values, "
            f"but the first has {width}"
        )
    return width


def _refuse_null(nulls: NDArray[np.bool_], width: int, column: str) -> None:
    row, place = divmod(int(nulls.argmax()), width)
    raise ValueError(f"row {row}{column}: value {place} of the list is null")


def _arrow_item(kind: Any) -> Any:
    """The type in its lists, or None."""
    kind = getattr(kind, "storage_type", kind)
    return kind.value_type if "list" in type(kind).__name__.lower() else None


def _arrow_vectors(lists: Any, column: str) -> NDArray[Any]:
    chunks = [getattr(chunk, "storage", chunk) for chunk in getattr(lists, "chunks", [lists])]
    if len(lists) == 0:
        return np.empty((0, 1))
    lengths = np.concatenate([chunk.value_lengths().fill_null(0) for chunk in chunks])
    width = _width_of(lengths, np.concatenate([chunk.is_null() for chunk in chunks]), column)
    parts = [chunk.flatten() for chunk in chunks if len(chunk)]
    if any(part.null_count for part in parts):
        _refuse_null(np.concatenate([part.is_null() for part in parts]), width, column)
    flat = np.asarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)
    return flat.reshape(len(lists), width)


def _polars_vectors(lists: Any, column: str) -> NDArray[Any]:
    fixed = hasattr(lists.dtype, "size")
    lengths = (lists.arr if fixed else lists.list).len().fill_null(0).to_numpy()
    width = _width_of(lengths, lists.is_null().to_numpy(), column)
    if width == 0:
        return np.empty((len(lists), 0))
    flat = lists.reshape((-1,))
    if flat.null_count():
        _refuse_null(flat.is_null().to_numpy(), width, column)
    return np.asarray(flat.to_numpy()).reshape(len(lists), width)


def _pandas_vectors(lists: Any, column: str) -> NDArray[Any]:
    if hasattr(lists.dtype, "pyarrow_dtype"):
        return _arrow_vectors(lists.array.__arrow_array__(), column)
    nulls = np.array([not hasattr(one, "__len__") for one in lists])
    _width_of(
        np.array([len(one) if hasattr(one, "__len__") else 0 for one in lists]), nulls, column
    )
    return np.stack(lists.tolist())


def _item_type(column: Any) -> np.dtype[Any] | None:
    """That of the numbers in its lists, if it is a column of such."""
    if _is_a(column, "pyarrow", "Array", "ChunkedArray"):
        item = _arrow_item(column.type)
        sample = None if item is None else sys.modules["pyarrow"].array([], item)
    elif _is_a(column, "polars", "Series"):
        item = getattr(column.dtype, "inner", None)
        sample = None if item is None else sys.modules["polars"].Series([], dtype=item)
    elif _is_a(column, "pandas", "Series") or isinstance(column, np.ndarray):
        filled = (one for one in column if hasattr(one, "__len__"))
        sample = next(filled, None) if column.dtype.kind == "O" and column.ndim == 1 else None
    else:
        return None
    items = np.asarray(sample)
    return items.dtype if items.ndim == 1 and items.dtype.kind in "iuf" else None


def _vectors(lists: Any, name: object = None) -> NDArray[Any]:
    column = "" if name is None else f", column {name!r}"
    if _is_a(lists, "polars", "Series"):
        return _polars_vectors(lists, column)
    if _is_a(lists, "pandas", "Series") or isinstance(lists, np.ndarray):
        return _pandas_vectors(lists, column)
    return _arrow_vectors(lists, column)


def _from_frame(frame: Any, names: Sequence[object], columns: Sequence[Any]) -> Any:
    """As for the command, a column of vectors is the data, and the others only describe it."""
    lists = {
        i: kind for i, column in enumerate(columns) if (kind := _item_type(column)) is not None
    }
    # Lists of integers are tokens, masks or tags more often than they are vectors.
    found = [i for i, kind in lists.items() if kind.kind == "f"] or [
        i for i, kind in lists.items() if kind.itemsize == 1 or len(columns) == 1
    ]
    if not found:
        return frame
    if len(found) > 1:
        several = ", ".join(repr(names[i]) for i in found)
        raise ValueError(f"there are several columns of vectors: {several}. Pass one of them.")
    name = names[found[0]]
    if len(columns) > 1:
        warnings.warn(f"only column {name!r} is used. Pass it alone.", RuntimeWarning, stacklevel=5)
    return _vectors(columns[found[0]], name)


def _from_tensor(tensor: Any) -> NDArray[Any]:
    if tensor.device.type != "cpu":
        raise TypeError(f"the tensor is on {tensor.device}. Bring it over with .cpu().")
    # NumPy has no bfloat16.
    exact = tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor
    return np.asarray(exact.detach().numpy())


def unwrapped(values: Any) -> Any:
    """An array for what NumPy would not read as rows. Anything else, frames included, as it is."""
    if isinstance(values, np.ndarray) and values.dtype.kind != "O":
        return values
    if _is_a(values, "torch", "Tensor"):
        return _from_tensor(values)
    if _is_a(values, "pyarrow", "Table", "RecordBatch"):
        return _from_frame(values, values.column_names, values.columns)
    if _is_a(values, "polars", "DataFrame"):
        return _from_frame(values, values.columns, values.get_columns())
    if _is_a(values, "pandas", "DataFrame"):
        if all(kind.kind != "O" for kind in values.dtypes):
            return values
        return _from_frame(values, list(values), [column for _, column in values.items()])
    if _item_type(values) is not None:
        return _vectors(values)
    if hasattr(values, "__dlpack__") and not hasattr(values, "__array__"):
        return np.from_dlpack(values)
    return values


def own_floats(values: Any) -> np.dtype[Any] | None:
    """The type of an array or a frame of float16 or float32. scikit-learn would widen some."""
    frame = _is_a(values, "polars", "DataFrame") or _is_a(values, "pyarrow", "Table", "RecordBatch")
    frame = frame or _is_a(values, "pandas", "DataFrame")
    dtype = np.asarray(values[:0]).dtype if frame else getattr(values, "dtype", None)
    return np.dtype(dtype) if dtype in (np.float16, np.float32) else None
