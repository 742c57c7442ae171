"""The seeded draws from which the tests build the inputs that other tools get wrong."""

import numpy as np

_random = np.random.RandomState(0)
a, b, e = _random.randn(3, 200)
u = _random.rand(200)
i = np.arange(200.0)


def hidden_dependence(p):
    """(Z, T). No column of Z·T is near the span of the earlier ones, yet its condition is 2^p."""
    Z = np.random.default_rng(p).integers(-9, 10, (200, p)).astype(float)
    return Z, np.eye(p) - np.triu(np.ones((p, p)), 1)


def tiny_beside_timestamps(rng, n):
    """(X, y, three clean columns with the span of X). The shortest solution has huge terms."""
    a, b, c, noise = np.round(1024 * rng.normal(size=(4, n))) / 1024
    time, tiny = 1.7e9 + 1024 * b, c / 2**26
    return np.c_[time, tiny, a, a + tiny, time + a], a + b + c + noise, np.c_[a, b, c]
