import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from fastreg import lrtest
from fastreg._tables import Summary
from fastreg.exceptions import ConvergenceWarning
from fastreg.models._fit import Fit
from fastreg.models._profile import profile_intervals


class Given(Fit):
    def __init__(self, loglik=-10.0, n_params=2, nobs=32, df=np.inf, converged=True):
        self.names, self.coef = ["a", "b"], np.array([1.0, -6.0])
        self.loglik, self.n_params, self.nobs = loglik, n_params, nobs
        self._wald_df, self.converged = df, converged

    def vcov(self):
        return np.array([[0.25, 0.1], [0.1, 4.0]])

    def summary(self):
        return Summary(self._coefficient_table(self.se))


@pytest.mark.parametrize(("df", "law", "letter"), [(np.inf, stats.norm, "z"), (5, stats.t(5), "t")])
def test_wald_inference(df, law, letter):
    fit = Given(df=df)
    assert_allclose(fit.pvalues, 2 * law.sf([2, 3]))
    assert_allclose(fit.confint(0.9)[1], -6 + 2 * law.ppf([0.05, 0.95]))
    assert_allclose(fit.to_frame().loc["b"], [-6, 2, -3, 2 * law.sf(3)])
    assert f"{letter} value" in repr(fit)
    with pytest.raises(ValueError, match="level must lie between 0 and 1"):
        fit.confint(95)


def test_information_criteria():
    assert (Given().aic, Given().bic) == (24, 20 + 2 * np.log(32))
    assert np.isnan(Given(nobs=None).bic)


def test_saved_state_has_a_format_number():
    assert vars(copy.deepcopy(Given())).keys() == vars(Given()).keys()
    with pytest.raises(ValueError, match="saved in format 2"):
        Given().__setstate__({**Given().__getstate__(), "format": 2})


def test_lrtest_in_either_order():
    small, large = Given(-9.588042, 2), Given(-4.920745, 4)
    test = lrtest(small, large)
    assert_allclose([test.statistic, test.df, test.pvalue], [9.334594, 2, 0.0093976], rtol=1e-5)
    assert lrtest(large, small) == test
    assert "9.3346" in repr(test)


@pytest.mark.parametrize(
    ("large", "message"),
    [
        (Given(-5, 3, nobs=31), "different rows"),
        (Given(-5, 2), "neither is nested"),
        (Given(-11, 3), "fits worse"),
        (Given(np.nan, 3), "no finite log-likelihood"),
    ],
)
def test_lrtest_refuses(large, message):
    with pytest.raises(ValueError, match=message):
        lrtest(Given(), large)


def test_lrtest_warns_of_an_unconverged_fit():
    with pytest.warns(ConvergenceWarning, match="large did not converge"):
        lrtest(Given(), Given(-5, 3, converged=False))


def interval(profile, scale=1.0, **bounds):
    coef, scales = np.array([1.0]), np.array([scale])
    return profile_intervals(lambda j, v: profile(v), 0, ["a"], coef, scales, 0.95, **bounds)[0]


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_profile_ends_meet_the_cutoff_from_any_scale(scale):
    def poisson(v):
        return v - 1 - np.log(v) if v > 0 else np.nan

    low, high = interval(poisson, scale)
    assert low < 1 < high
    assert_allclose([2 * poisson(low), 2 * poisson(high)], stats.chi2.ppf(0.95, 1), rtol=1e-5)


def test_profile_that_levels_off_ends_at_the_bound():
    assert_allclose(interval(lambda v: np.tanh(v - 1) ** 2, lower=-3), [-3, np.inf])


def test_profile_reports_a_better_optimum():
    with pytest.warns(ConvergenceWarning, match="not the maximum"):
        interval(lambda v: (v - 2) ** 2 - 1)
