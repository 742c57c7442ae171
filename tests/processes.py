"""Running code in a fresh interpreter."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent


def run_python(code, **environment):
    """What the code prints. It fails the test if it fails or hangs."""
    done = subprocess.run(
        [sys.executable, "-c", dedent(code)],
        env=os.environ | environment,
        cwd=Path(__file__).parent.parent,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
