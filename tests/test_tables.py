import numpy as np
import pytest

from fastreg._tables import Summary, Table, coefficient_table, format_numbers


@pytest.mark.parametrize(
    ("values", "written"),
    [
        ([19.702883, -0.032592], ["19.70288", "-0.03259"]),
        ([1234567.8, 2345.6], ["1234568", "2346"]),
        ([1e6, 1.23456e-7], ["1.000e+06", "1.235e-07"]),
        ([3, 0, np.nan, np.inf], ["3", "0", "NaN", "inf"]),
        ([1e300], ["1.000e+300"]),
        ([], []),
    ],
)
def test_a_column_shares_one_notation(values, written):
    assert format_numbers(values) == written


def test_coefficient_table_text():
    table = coefficient_table(
        ["(Intercept)", "wt", "alias"],
        [37.28513, -5.34447, np.nan],
        [1.87763, 0.5591, np.nan],
        [19.8576, -0.009, np.nan],
        [1e-19, 0.0276, np.nan],
        "t",
    )
    assert str(table).splitlines()[:5] == [
        "Coefficients:",
        "             Estimate  Std. Error  t value  Pr(>|t|)",
        "(Intercept)    37.285      1.8776   19.858    <2e-16  ***",
        "wt             -5.344      0.5591   -0.009    0.0276  *",
        "alias             NaN         NaN      NaN       NaN",
    ]
    assert table["Estimate"][0] == table.to_frame().loc["(Intercept)", "Estimate"] == 37.28513
    with pytest.raises(KeyError, match="the columns are"):
        table["estimate"]


def test_html_escapes_every_piece_of_text():
    text = "<b>&"
    summary = Summary(text, "", Table([text], {text: [text]}, title=text, corner=text))
    html = summary._repr_html_()
    assert "<b>" not in html
    assert html.count("&lt;b&gt;&amp;") == str(summary).count(text) == 6


def test_long_lines_are_wrapped_in_text_alone():
    long = " + ".join(f"x{j}" for j in range(60))
    summary = Summary(long, Table(["a"], {"b": [1]}, title=long))
    assert max(map(len, str(summary).splitlines())) <= 100
    assert summary._repr_html_().count(long) == 2


def test_a_report_without_coefficients_says_so():
    with pytest.raises(AttributeError, match="no coefficients"):
        Summary("Only text").to_frame()
