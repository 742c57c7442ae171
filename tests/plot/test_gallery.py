import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from examples.render import TOPICS, render
from tests.processes import run_python

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("topic", TOPICS)
def test_example_draws_a_picture_like_the_one_in_the_manual(topic, tmp_path):
    render(topic, tmp_path)
    drawn, shown = (
        plt.imread(f / f"{topic}.png")[..., :3] for f in (tmp_path, ROOT / "docs/images")
    )
    assert drawn.shape == shown.shape
    assert (1 - drawn).mean() == pytest.approx((1 - shown).mean(), rel=0.2)  # fonts may differ


def test_the_manual_shows_every_example():
    page = (ROOT / "docs/gallery.md").read_text("utf-8")
    assert sorted(re.findall(r"\(images/(\w+)\.png\)", page)) == TOPICS
    assert sorted(re.findall(r"\(\.\./examples/(\w+)\.py\)", page)) == TOPICS


def test_demo_needs_no_other_extra(tmp_path):
    code = f"""
        import os, runpy, sys
        import fastreg
        sys.modules.update(dict.fromkeys(["sklearn", "polars", "tqdm", "dask"]))
        os.chdir({str(tmp_path)!r})
        runpy.run_path({str(ROOT / "examples/demo.py")!r})
    """
    assert "Residual standard error" in run_python(code, MPLBACKEND="Agg")
    assert plt.imread(tmp_path / "build/demo.png").std() > 0.05
