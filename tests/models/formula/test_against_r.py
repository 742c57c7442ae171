"""Designs against R's `model.matrix`. r_matrices.R writes the stored values."""

import datetime
import json
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from fastreg.models.formula import Spec, model_frame

STORED = json.loads(Path(__file__).with_name("r_matrices.json").read_text(encoding="utf-8"))


def as_dict(columns):
    return columns | {
        "f": pd.Categorical(columns["f"], ["z", "unused", "m", "c"]),
        "o": pd.Categorical(columns["o"], ["lo", "mid", "hi"], ordered=True),
        "day": [datetime.date.fromisoformat(day) for day in columns["day"]],
    }


def as_pandas(columns):
    return pd.DataFrame(as_dict(columns))


def as_arrow(columns):
    return pa.Table.from_pandas(as_pandas(columns))


TABLES = {
    "dict": as_dict,
    "pandas": as_pandas,
    "nullable": lambda columns: as_pandas(columns).convert_dtypes().astype({"dose": "Float64"}),
    "arrow": as_arrow,
    "arrow in pandas": lambda columns: as_arrow(columns).to_pandas(types_mapper=pd.ArrowDtype),
}
DATA = {name: build(STORED["data"]) for name, build in TABLES.items()}


def assert_sums(values, expected):
    rows = np.arange(1, len(values) + 1)
    columns = values[:, None] if values.ndim == 1 else values
    got = columns.T @ np.c_[np.sin(rows), np.sqrt(rows)]
    assert_allclose(got, np.reshape(expected, (-1, 2)), rtol=1e-9, atol=1e-9)


def check_fit(case, data):
    frame = model_frame(case["formula"], data)
    matrix = frame.matrix()
    assert list(frame.formula.labels) == case["terms"]
    assert matrix.coefficient_names == case["names"]
    assert [0] * matrix.intercept + [term + 1 for term in matrix.assign] == case["assign"]
    assert (frame.n_rows, frame.n_dropped) == (case["n"], 48 - case["n"])
    assert_sums(matrix.to_dense(), case["sums"])
    assert_sums(frame.response.values, case["response"])
    assert (frame.offset is not None) == ("offset" in case)
    if frame.offset is not None:
        assert_sums(frame.offset, case["offset"])
    return frame


each_case = pytest.mark.parametrize("case", STORED["cases"], ids=lambda case: case["formula"])


@each_case
def test_fit_equals_r_from_every_kind_of_table(case):
    for data in DATA.values():
        check_fit(case, data)


@each_case
def test_saved_spec_codes_new_rows_as_the_fit_did(case):
    frame = model_frame(case["formula"], DATA["pandas"])
    saved = pickle.dumps(frame.spec().to_plain())
    words = [word for _, word, _ in pickletools.genops(saved) if isinstance(word, str)]
    assert not any(word.startswith(("fastreg", "formulaic", "pandas")) for word in words)
    spec = Spec.from_plain(pickle.loads(saved))
    if "new" in case:
        assert_sums(spec.apply(as_dict(STORED["new"])).matrix.to_dense(), case["new"])

    # A few rows alone, with their factors as bare text, give the same rows of the design.
    rows = (np.arange(48) if frame.kept is None else frame.kept)[:3]
    few = as_dict(STORED["data"]) | {name: STORED["data"][name] for name in ("f", "o")}
    few = pl.DataFrame(
        {name: [column[i] for i in rows] for name, column in few.items()}, strict=False
    )
    assert_allclose(spec.apply(few).matrix.to_dense(), frame.matrix().to_dense()[:3], atol=1e-12)
