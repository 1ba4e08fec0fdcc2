import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"


def unavailable(reason):
    """Skip for an outsider; our own CI sets the variable, so nothing there is skipped unseen."""
    if os.environ.get("CORPUS_PIPELINE_TEST_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)


def install_plugin(site, broken=None):
    """Lay out the example plug-ins as pip would, and return the environment that finds them."""
    info = site / "my_stages-1.2.dist-info"
    info.mkdir(parents=True)
    shutil.copy(EXAMPLES / "plugins" / "my_stages.py", site / "my_installed_stages.py")
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-stages\nVersion: 1.2\n")
    entries = "mine = my_installed_stages\n" + (f"broken = {broken}\n" if broken else "")
    (info / "entry_points.txt").write_text(f"[corpus_pipeline.stages]\n{entries}")
    return {"PYTHONPATH": os.pathsep.join([str(site), str(ROOT)])}
