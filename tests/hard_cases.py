"""The seeded draws from which the tests build the inputs that other tools get wrong."""

import numpy as np

_random = np.random.RandomState(0)
a, b, e = _random.randn(3, 200)
u = _random.rand(200)
i = np.arange(200.0)
