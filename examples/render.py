"""Run each example and save its picture for the gallery: python examples/render.py [folder]."""

import io
import runpy
import sys
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
from PIL import Image

HERE = Path(__file__).parent
TOPICS = sorted({script.stem for script in HERE.glob("*.py")} - {"demo", "render"})


def render(topic, folder):
    with patch.object(plt, "show"):
        runpy.run_path(str(HERE / f"{topic}.py"), run_name="__main__")
    plt.savefig(picture := io.BytesIO(), dpi=90)
    plt.close()
    few_colours = Image.open(picture).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    few_colours.save(Path(folder) / f"{topic}.png", optimize=True)


if __name__ == "__main__":
    plt.switch_backend("Agg")
    for topic in TOPICS:
        render(topic, sys.argv[1] if sys.argv[1:] else HERE.parent / "docs" / "images")
