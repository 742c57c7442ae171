"""Turn one benchmark run into the table and the chart of docs/performance.md."""

import json
import os
import sys
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

from fastreg._kernels.instruction_set import CHOSEN

DOCS = Path(__file__).parent.parent / "docs"
START, END = "<!-- results -->", "<!-- end of results -->"
PACKAGES = ["numpy", "scipy", "scikit-learn", "scikit-learn-intelex", "statsmodels", "glum"]
PACKAGES += ["skglm", "celer", "rustystats", "polars-ds", "dask-glm"]
WRONG = 1e-3  # a peer whose loss is this much above fastreg's has not done the work


class Entry(NamedTuple):
    contender: str
    seconds: float
    loss: float
    target: float
    memory: int | None


class Race(NamedTuple):
    work: str
    ours: Entry
    others: dict[str, Entry]

    def excess(self, entry):
        return (entry.loss - self.ours.loss) / (abs(entry.loss) or 1)

    def peer(self):
        """The fastest peer that got the answer, or else the fastest."""
        peers = [entry for name, entry in self.others.items() if name != "reference"]
        right = [entry for entry in peers if self.excess(entry) < WRONG]
        return min(right or peers or self.others.values(), key=lambda entry: entry.seconds)

    def speedup(self):
        return self.peer().seconds / self.ours.seconds


def read_races(run):
    entries = {}
    for test in run["benchmarks"]:
        entry = Entry(seconds=test["stats"]["median"], **test["extra_info"])
        entries.setdefault(test["group"], {})[entry.contender] = entry
    return [
        Race(work, field.pop("fastreg"), field)
        for work, field in entries.items()
        if "fastreg" in field and len(field) > 1
    ]


def duration(entry):
    if entry is None:
        return ""
    unit, size = next((u, s) for u, s in [("s", 1), ("ms", 1e-3), ("µs", 0)] if entry.seconds >= s)
    return f"{float(f'{entry.seconds / (size or 1e-6):.3g}'):g} {unit}"


def row(race):
    peer, ours = race.peer(), race.ours
    theirs = [entry for name, entry in race.others.items() if name.startswith("scikit-learn")]
    verdict = "" if race.speedup() >= ours.target else " **missed**"
    excess = race.excess(peer)
    cells = [
        race.work,
        duration(ours),
        duration(race.others.get("reference")),
        duration(min(theirs, key=lambda entry: entry.seconds, default=None)),
        f"{peer.contender}, {duration(peer)}",
        f"{race.speedup():.1f}×",
        f"{ours.target:g}×{verdict}",
        f"{excess:+.0e}" if abs(excess) > 1e-12 else "0",
        "" if ours.memory is None else f"{max(ours.memory, 0) / 1e6:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def installed(package):
    try:
        return f"{package} {version(package)}"
    except PackageNotFoundError:
        return None


def table(run, races):
    machine = run["machine_info"]
    header = "Work | fastreg | NumPy reference | scikit-learn | Fastest peer | Speed-up | Target"
    return "\n".join(
        [
            f"Measured on {run['datetime'][:10]}: {machine['cpu']['brand_raw']}, {os.cpu_count()} "
            f"cores, {CHOSEN}; Python {machine['python_version']}, "
            f"{', '.join(filter(None, map(installed, PACKAGES)))}.",
            "",
            f"| {header} | Peer's excess loss | Added MB |",
            "|---|--:|--:|--:|---|--:|--:|--:|--:|",
            *map(row, races),
        ]
    )


def draw(races, file):
    from matplotlib.figure import Figure

    figure = Figure((9, 1 + 0.2 * len(races)), layout="constrained")
    ax, places = figure.subplots(), range(len(races))
    colours = ["#0072B2" if r.speedup() >= r.ours.target else "#E69F00" for r in races]
    ax.barh(places, [r.speedup() - 1 for r in races], left=1, color=colours)
    ax.plot([r.ours.target for r in races], places, "k|", label="target (orange bars miss it)")
    ax.set_yticks(places, [r.work.replace("`", "") for r in races], fontsize=7)
    ax.set(xscale="log", xlabel="times as fast as the fastest peer", ylim=(len(races), -1))
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside upper right", frameon=False)
    figure.savefig(file, dpi=110)


def main(results):
    run = json.loads(Path(results).read_text())
    races, page = read_races(run), DOCS / "performance.md"
    before, rest = page.read_text("utf-8").split(START)
    page.write_text(f"{before}{START}\n{table(run, races)}\n{END}{rest.split(END)[1]}", "utf-8")
    draw(races, DOCS / "images" / "speed.png")
    print(table(run, races))


if __name__ == "__main__":
    main(sys.argv[1])
