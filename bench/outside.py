"""Peers that live in another process: R, and Pythons with an environment of their own."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

_DONE = "--done--"
_R_LOOP = (
    'input <- file("stdin", "r"); while (length(line <- readLines(input, 1))) '
    f'{{ eval(parse(text = line), globalenv()); writeLines("{_DONE}"); flush(stdout()) }}'
)
_PYTHON_LOOP = f"""
import sys, numpy as np
for line in sys.stdin:
    exec(line); print("{_DONE}", flush=True)"""


class Session:
    """Runs one line of code at a time. The round trip adds about 0.1 ms to what is timed."""

    def __init__(self, process, file, read, write):
        self.process, self.file, self.read, self.write = process, file, read, write

    def run(self, line):
        print(line, file=self.process.stdin, flush=True)
        if not any(reply.strip().endswith(_DONE) for reply in self.process.stdout):
            raise RuntimeError(f"The peer stopped at: {line}")

    def put(self, name, array):
        """Define a vector or a matrix."""
        np.asarray(array, float).ravel(order="F").tofile(self.file)
        shape = ", ".join(map(str, np.shape(array)))
        self.run(self.read.format(name=name, file=self.file, size=np.size(array), shape=shape))

    def get(self, expression):
        """The numbers of an expression, flattened column by column."""
        self.run(self.write.format(expression=expression, file=self.file))
        return np.fromfile(self.file)


@contextmanager
def _session(command, read, write):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(command, **pipes) as process:
        yield Session(process, Path(folder, "numbers").as_posix(), read, write)


def r_session():
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    return _session(
        ["Rscript", "-e", _R_LOOP],
        '{name} <- readBin("{file}", "double", {size}); if (length(c({shape})) > 1) '
        "dim({name}) <- c({shape})",
        'writeBin(as.double({expression}), "{file}")',
    )


def python_session(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} does not name the Python of this peer's environment")
    return _session(
        [os.environ[variable], "-c", _PYTHON_LOOP],
        '{name} = np.fromfile("{file}").reshape(({shape},), order="F")',
        'np.asarray({expression}, float).ravel(order="F").tofile("{file}")',
    )
