import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastreg import train_test_split

ROWS = np.arange(100)


def test_parts_are_a_seeded_partition():
    train, test = train_test_split(ROWS, random_state=1)
    assert_array_equal(np.sort(np.r_[train, test]), ROWS)
    assert_array_equal(train, train_test_split(ROWS, random_state=1)[0])
    assert set(train) != set(train_test_split(ROWS, random_state=np.random.RandomState(1))[0])
    assert_array_equal(train_test_split(ROWS, shuffle=False)[1], ROWS[75:])


@pytest.mark.parametrize(
    ("sizes", "lengths"),
    [
        ({}, [75, 25]),
        ({"train_size": 0.29}, [29, 71]),
        ({"test_size": 0.07}, [93, 7]),
        ({"train_size": 10, "test_size": 0.2}, [10, 20]),
    ],
)
@pytest.mark.parametrize("stratify", [None, ROWS % 3])
def test_sizes(sizes, lengths, stratify):
    train, test = train_test_split(ROWS, **sizes, stratify=stratify, random_state=0)
    assert [len(train), len(test)] == lengths
    assert not set(train) & set(test)


@pytest.mark.parametrize(
    ("whole", "read"),
    [
        (ROWS.tolist(), lambda part: part),
        (np.c_[ROWS, ROWS], lambda part: part[:, 1]),
        (sparse.csr_array(ROWS[:, None]), lambda part: part.toarray()[:, 0]),
        ({"a": ROWS, "b": list(ROWS)}, lambda part: part["b"]),
        (pd.DataFrame({"a": ROWS}, index=ROWS[::-1]), lambda part: part["a"]),
        (pd.Series(ROWS, index=ROWS[::-1]), lambda part: part),
        (pl.DataFrame({"a": ROWS}), lambda part: part["a"]),
        (pl.Series(ROWS), lambda part: part),
        (pa.table({"a": ROWS}), lambda part: part["a"]),
    ],
)
def test_every_container_keeps_its_type_and_gets_the_same_rows(whole, read):
    train, _, part, _ = train_test_split(ROWS, whole, random_state=0)
    assert type(part) is type(whole)
    assert_array_equal(read(part), train)


def test_classes_are_divided_in_proportion(rng):
    for seed in range(20):
        table = {"g": rng.choice(list("abcd"), 57, p=[0.6, 0.3, 0.07, 0.03])}
        train, _ = train_test_split(table, train_size=40, stratify="g", random_state=seed)
        for label in "abcd":
            assert abs(np.sum(train["g"] == label) - np.mean(table["g"] == label) * 40) < 1


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ([ROWS, ROWS[1:]], {}, "equally many rows"),
        ([ROWS, 0.7], {}, "Pass options by name"),
        ([ROWS], {"train_size": 70.0}, "train_size must be a share"),
        ([ROWS], {"train_size": 100}, "cannot be split"),
        ([ROWS], {"stratify": ROWS}, "Group them"),
        ([ROWS], {"stratify": [0, 1]}, "stratify has 2 rows"),
    ],
)
def test_bad_input(arrays, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        train_test_split(*arrays, **options)
