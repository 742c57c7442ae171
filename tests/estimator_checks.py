"""scikit-learn's conformance checks, for use by each estimator's tests."""

import warnings

from sklearn.utils import estimator_checks


def assert_conforms(estimator, excused=()):
    """`excused` holds the beginnings of the names of checks that do not apply."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the checks provoke warnings, and catch those they test
        results = estimator_checks.check_estimator(estimator, on_fail=None)
        estimator_checks.check_dataframe_column_names_consistency(
            type(estimator).__name__, estimator
        )
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 30
    assert not {name: e for name, e in failed.items() if not name.startswith(tuple(excused))}
