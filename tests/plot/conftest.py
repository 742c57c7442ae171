import matplotlib.pyplot as plt
import pytest

from fastreg import datasets


@pytest.fixture(autouse=True)
def figures():
    plt.switch_backend("Agg")
    yield
    plt.close("all")


@pytest.fixture
def cars():
    return datasets.mtcars()
