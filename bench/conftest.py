"""A race is one piece of work, timed for each contender in a test of its own, fastreg first."""

import ctypes
import gc
import re
import sys
import time
from pathlib import Path
from timeit import timeit

import pytest

from bench.outside import python_session, r_session

SECONDS_PER_CONTENDER = 1.0
PAUSE = 0.25  # lets the previous contender's threads stop spinning
LOSS_ROUNDING = 1e-9


def _memory(field):
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", status)[1])


def _weigh(run):
    """The result of a call, how far it raised the resident memory (Linux only), and its time."""
    linux = sys.platform == "linux"
    gc.collect()
    if linux:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    before, start = linux and _memory("VmRSS"), time.perf_counter()
    result = run()
    seconds = time.perf_counter() - start
    return result, _memory("VmHWM") - before if linux else None, seconds


@pytest.fixture(scope="session")
def fastreg_losses():
    return {}


@pytest.fixture
def race(benchmark, fastreg_losses):
    """race(work, contender, run, loss, target): time `run()`, and check `loss(its result)`.

    `work` names the row of the table. `loss` is the objective, or any error measure, and
    fastreg's must be no worse than a peer's. `target` is the speed-up aimed for over the fastest
    peer; the contender "reference" is shown, but is not a peer.
    """

    def timed(work, contender, run, loss, target):
        time.sleep(PAUSE)
        run()  # imports, compilation, thread pools
        result, memory, seconds = _weigh(run)
        if seconds < 0.01:
            seconds = timeit(run, number=3) / 3
        iterations = max(1, int(2e-3 / seconds))
        rounds = min(25, max(3 if seconds < 3 else 1, int(SECONDS_PER_CONTENDER / seconds)))
        benchmark.group = work
        benchmark.pedantic(run, rounds=rounds, iterations=iterations)

        value = float(loss(result))
        benchmark.extra_info.update(contender=contender, loss=value, target=target, memory=memory)
        if contender == "fastreg":
            fastreg_losses[work] = value
        elif work in fastreg_losses:
            assert fastreg_losses[work] <= value + LOSS_ROUNDING * abs(value)

    return timed


@pytest.fixture(scope="session")
def r():
    """A running R. The test is skipped if there is none."""
    with r_session() as session:
        yield session


@pytest.fixture(scope="session")
def adelie():
    """A running Python that has adelie, named by FASTREG_ADELIE_PYTHON."""
    with python_session("FASTREG_ADELIE_PYTHON") as session:
        yield session
