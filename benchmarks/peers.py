"""Other tools, each pinned and installed in an environment of its own."""

import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parent.parent
WORK = ROOT / "benchmarks" / ".work"
NUMPY = "numpy==2.4.6"


def python_with(peer):
    """The interpreter of an environment with NumPy and `name==version`, or several of those."""
    folder = WORK / "envs" / peer.replace("==", "-").replace(" ", "-")
    python, finished = folder / "bin" / "python", folder / "installed"
    if not finished.exists():
        print(f"Installing {peer}", file=sys.stderr)
        venv.create(folder, symlinks=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *peer.split(), NUMPY], check=True)
        finished.touch()
    return python
