from fastreg._tables import Summary as Summary
from fastreg._tables import Table as Table

from ._fit import Fit as Fit
from .diagnostics import Diagnostics as Diagnostics
from .generalized import GeneralizedLinearModel as GeneralizedLinearModel
from .likelihood import MLEFit as MLEFit
from .likelihood_ratio import LikelihoodRatioTest as LikelihoodRatioTest
from .linear import LinearModel as LinearModel
from .multinomial import MultinomialModel as MultinomialModel
from .optimize import OptimResult as OptimResult
from .ridge_model import RidgeModel as RidgeModel
