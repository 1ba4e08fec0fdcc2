"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML config.")]
ConfigFiles = Annotated[list[Path], typer.Argument(metavar="CONFIG...", help="YAML configs.")]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run directory.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Override a value, as in vars.corpus=data/hi or stages.bpe.pattern=indic.",
    ),
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", help="Load the stages that this file defines."),
]
Only = Annotated[
    list[str] | None,
    typer.Option("--only", metavar="STAGE", help="Just this stage and those that it needs."),
]
Force = Annotated[
    list[str] | None,
    typer.Option("--force", metavar="STAGE", help="Compute this stage even if it is cached."),
]
Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="The run directory; it must be new or empty."),
]
CacheDir = Annotated[
    Path, typer.Option("--cache-dir", metavar="DIR", help="Where results are kept.")
]
Workers = Annotated[
    int | None,
    typer.Option(
        "--workers", metavar="N", min=1, max=4096, help="Workers. Default: every usable core."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Quiet = Annotated[bool, typer.Option("--quiet", help="Print only warnings and failures.")]
