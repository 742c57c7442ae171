"""Reading one column from NumPy, pandas, polars, Arrow or a list, importing no library for it."""

import datetime
import sys
from collections.abc import Callable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._missing import is_missing_item
from fastreg.models.formula.spelling import collation_key
from fastreg.models.formula.values import (
    DAYS,
    Categorical,
    Codes,
    Value,
    labels_of,
    logical,
    recode,
    relabel,
)

_SHORT = 200  # below this many rows, a Python loop codes text sooner than a library call


def library_of(thing: Any) -> str:
    """The data frame library that defines the class of `thing`, or one of its bases."""
    for cls in type(thing).__mro__:
        if (library := cls.__module__.partition(".")[0]) in ("pandas", "polars", "pyarrow"):
            return library
    return ""


def read_column(column: Any) -> Value:
    """Convert one column of any library. Float columns are not copied."""
    if type(column) is np.ndarray:
        return _from_numpy(column)
    if isinstance(column, list | tuple):
        if column and isinstance(column[0], str):
            return _from_objects(column)
        array = np.asarray(column)  # would turn the NaN in [nan, "a"] into text
        return _from_objects(column) if array.dtype.kind == "U" else _from_numpy(array)
    if isinstance(column, np.ma.MaskedArray):
        return read_column(column.tolist())
    if hasattr(type(column), "columns"):  # a data frame, which must have just one
        return _from_numpy(column)
    reader = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}
    return reader.get(library_of(column), _from_numpy)(column)


def _from_numpy(column: Any) -> Value:
    array = np.asarray(column)
    if array.ndim != 1:
        if array.shape[1:] not in ((), (1,)):
            raise ValueError(f"it must be one column, but has shape {array.shape}")
        array = array.reshape(-1)
    match array.dtype.kind:
        case "f":
            return array if array.dtype in (np.float64, np.float32) else array.astype(np.float64)
        case "i" | "u":
            return array
        case "b":
            return logical(array)
        case "M":
            coarse = np.datetime_data(array.dtype)[0] in ("Y", "M", "W")
            return array.astype(DAYS) if coarse else array
        case "m":
            return array / np.timedelta64(1, "s")
        case "c" | "V":
            raise ValueError(f"values of type {array.dtype} cannot be modelled")
    return _from_objects(array)


def _from_objects(items: Any) -> Value:
    """Code Python objects, then decide from the distinct ones what the column is."""
    try:
        if len(items) > _SHORT and (pandas := sys.modules.get("pandas")):
            codes, distinct = _factorize(items, pandas.factorize)
            return _from_distinct(codes.astype(np.int32), distinct.tolist())
        index: dict[Any, int] = {}
        items = items.tolist() if isinstance(items, np.ndarray) else items
        codes = np.array([index.setdefault(item, len(index)) for item in items], np.int32)
    except TypeError as error:
        raise ValueError(f"each entry must be one number or one text ({error})") from None
    return _from_distinct(codes, list(index))


def _factorize(items: Any, factorize: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Codes and distinct items. Where it can, this hashes integers, which is far quicker."""
    array = items if isinstance(items, np.ndarray) else np.fromiter(items, object, len(items))
    if array.dtype.kind == "U":
        letters = np.ascontiguousarray(array).view(np.uint32).reshape(len(array), -1)
        multipliers = np.random.default_rng(0).integers(2**63, size=letters.shape[1])
        keys = np.einsum("ij,j->i", letters, multipliers)
    elif array.dtype.kind == "O" and len(set(map(id, array[:_SHORT]))) < _SHORT:
        keys = np.frombuffer(array.tobytes(), np.intp)  # addresses: the objects are shared
    else:
        return factorize(array.astype(object, copy=False))
    codes, distinct_keys = factorize(keys)
    example = np.empty(len(distinct_keys), np.intp)
    example[codes] = np.arange(len(array))
    examples = array[example]
    if array.dtype.kind == "U" and not (examples.take(codes) == array).all():
        return factorize(array.astype(object))  # two texts had the same key
    merged, distinct = factorize(examples.astype(object))
    return merged.take(codes), distinct


def _nullable_integers(floats: NDArray[Any], exact: Callable[[], list[Any]]) -> Value:
    """Integers with gaps are floats, unless that would merge long identifiers."""
    return _from_objects(exact()) if (np.abs(floats) >= 2**53).any() else floats


def _from_distinct(codes: Codes, distinct: list[Any]) -> Value:
    """Row i is `distinct[codes[i]]`, or missing where the code is -1."""
    if all(type(item) is str for item in distinct):
        return Categorical(codes, tuple(distinct), "text")
    distinct = [None if is_missing_item(item) else item for item in distinct] + [None]
    present = [item for item in distinct if item is not None]

    def all_are(kind: Any) -> bool:
        return all(isinstance(item, kind) for item in present)

    if present and all_are(bool | np.bool_):
        truth = np.array(distinct, float).take(codes)
        return logical(truth == 1, np.isnan(truth))
    if all_are(int) and any(abs(item) > 2**53 for item in present):  # identifiers: keep each digit
        return relabel(codes, [None if item is None else str(item) for item in distinct], "text")
    if all_are(Real | Decimal):
        return np.array(distinct, float).take(codes)
    if all_are(datetime.datetime):
        moments = [item and _naive_utc(item) for item in distinct]
        return np.array(moments, "datetime64[us]").take(codes)
    if all_are(datetime.date | np.datetime64):
        return _from_numpy(np.array(distinct, "datetime64").take(codes))
    if all_are(datetime.timedelta):
        return _from_numpy(np.array(distinct, "timedelta64[us]").take(codes))
    return relabel(codes, [None if item is None else _text(item) for item in distinct], "text")


def _text(item: Any) -> str:
    return item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item)


def _naive_utc(moment: datetime.datetime) -> datetime.datetime:
    return moment.astimezone(datetime.UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _from_categories(codes: NDArray[Any], categories: list[Any], ordered: bool) -> Categorical:
    labels = labels_of(read_column(categories))
    return relabel(codes, labels, "ordered" if ordered else "factor")


def _from_pandas(column: Any) -> Value:
    array = getattr(column, "array", column)
    dtype = getattr(array.dtype, "numpy_dtype", array.dtype)
    if array.dtype.name == "category":
        return _from_categories(array.codes, array.categories.tolist(), array.ordered)
    if hasattr(array.dtype, "pyarrow_dtype"):
        return _from_arrow(array.__arrow_array__())
    if getattr(dtype, "tz", None):
        array = array.tz_convert(None)
    if dtype.kind in "iu" and array.isna().any():
        return _nullable_integers(array.to_numpy(np.float64, na_value=np.nan), array.tolist)
    if dtype.kind == "f":
        return _from_numpy(array.to_numpy(dtype=dtype.type, na_value=np.nan))
    if getattr(dtype, "storage", "") != "pyarrow" or len(array) <= _SHORT:
        return _from_numpy(array)
    codes, distinct = array.factorize()
    return _from_distinct(codes.astype(np.int32), distinct.tolist())


def _from_polars(series: Any) -> Value:
    polars = sys.modules["polars"]
    dtype = series.dtype

    def codes_of(enumerated: Any) -> Codes:
        return enumerated.to_physical().cast(polars.Int32).fill_null(-1).to_numpy()

    if isinstance(dtype, polars.Enum):
        return _from_categories(codes_of(series), dtype.categories.to_list(), ordered=False)
    if isinstance(dtype, polars.Categorical):  # whose levels have no order of their own
        distinct = series.unique().drop_nulls()
        physical = codes_of(distinct)
        position = np.full(physical.max(initial=0) + 2, -1, np.int32)
        position[physical] = np.arange(len(distinct))
        text = Categorical(position.take(codes_of(series)), tuple(distinct.to_list()), "text")
        return recode(text, sorted(text.levels, key=collation_key), "factor")
    if isinstance(dtype, polars.String) and len(series) > _SHORT:
        distinct = series.unique(maintain_order=True).drop_nulls()
        return _from_distinct(codes_of(series.cast(polars.Enum(distinct))), distinct.to_list())
    if isinstance(dtype, polars.String):
        return _from_objects(series.to_list())
    if series.null_count() and dtype.is_integer():
        return _nullable_integers(series.cast(polars.Float64).to_numpy(), series.to_list)
    return _from_numpy(series.to_numpy())


def _from_arrow(array: Any) -> Value:
    types = sys.modules["pyarrow"].types
    if hasattr(array, "chunks"):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if types.is_dictionary(array.type):
        codes = array.indices.cast("int32").fill_null(-1).to_numpy()
        return _from_categories(codes, array.dictionary.to_pylist(), array.type.ordered)
    if "string" in str(array.type) and not types.is_nested(array.type):
        array = array.dictionary_encode()
        return _from_distinct(array.indices.fill_null(-1).to_numpy(), array.dictionary.to_pylist())
    if types.is_integer(array.type) and array.null_count:
        return _nullable_integers(array.to_numpy(zero_copy_only=False), array.to_pylist)
    return _from_numpy(array.to_numpy(zero_copy_only=False))
