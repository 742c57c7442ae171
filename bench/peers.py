"""Finding the contenders."""

import pytest

import fastreg


def estimator(contender, name):
    """The class `name` of fastreg or of a peer with scikit-learn's interface; skips if absent."""
    if contender == "fastreg":
        return getattr(fastreg, name)
    modules = {"scikit-learn": "sklearn.linear_model", "sklearnex": "sklearnex.linear_model"}
    return getattr(pytest.importorskip(modules.get(contender, contender)), name)
