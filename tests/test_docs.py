"""The README and the manual: examples run, links resolve, and the API reference is current."""

import re
from pathlib import Path

import pytest

from tools import api_reference

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = {
    page.name: re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    for page in PAGES
}


@pytest.mark.parametrize("page", [page for page in BLOCKS if BLOCKS[page]])
def test_examples_run(page, tmp_path, monkeypatch):
    """The blocks of a page share their variables."""
    monkeypatch.chdir(tmp_path)
    variables = {"__name__": "__main__"}
    for block in BLOCKS[page]:
        exec(compile(block, page, "exec"), variables)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.S | re.M)


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    return anchor in api_reference.anchors(re.findall(r"^#+ (.*)", prose(target), re.M))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert not [link for link in links if not resolves(page, link)]


def test_api_reference_is_current():
    assert api_reference.PAGE.read_text("utf-8") == api_reference.reference(), "Run `make docs`."
