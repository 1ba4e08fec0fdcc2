"""Other tools, each pinned and installed in an environment of its own."""

import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parent.parent
WORK = ROOT / "benchmarks" / ".work"
NUMPY = "numpy==2.4.6"


def python_with(requirement):
    """The interpreter of an environment that holds `name==version` and NumPy."""
    folder = WORK / "envs" / requirement.replace("==", "-")
    python, finished = folder / "bin" / "python", folder / "installed"
    if not finished.exists():
        print(f"Installing {requirement}", file=sys.stderr)
        venv.create(folder, symlinks=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", requirement, NUMPY], check=True)
        finished.touch()
    return python
