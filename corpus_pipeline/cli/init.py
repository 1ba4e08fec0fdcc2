"""`corpus-pipeline init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from corpus_pipeline.cli.output.printing import visible
from corpus_pipeline.engine.failures import explained
from corpus_pipeline.errors import ConfigError

_PACKAGE = Path(__file__).parent.parent


def command(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="The project; configs go in DIR/configs.")
    ] = Path(),
) -> None:
    """Write starter configs that run as they are."""
    from corpus_pipeline.config.schema import config_schema
    from corpus_pipeline.files import json_text

    # A wheel carries the repository's configs; a checkout has them in place.
    bundled = _PACKAGE / "builtin" / "configs"
    starters = bundled if bundled.is_dir() else _PACKAGE.parent / "configs"
    target = folder / "configs"
    if blocked := [path for path in (folder, target) if path.is_file()]:
        raise ConfigError(f"{blocked[0]} is a file. Name a folder.")
    files = {path.name: path.read_bytes() for path in sorted(starters.glob("*.*"))}
    files["schema.json"] = json_text(config_schema()).encode()
    with explained(folder):
        target.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            if (target / name).exists():
                print(visible(f"kept   {target / name} (it is there already)"))
            else:
                (target / name).write_bytes(content)
                print(visible(f"wrote  {target / name}"))
        _ignore_runs(folder / ".gitignore")
    print(f"\nTry: corpus-pipeline run {visible(shlex.quote(str(target / 'hindi_bpe.yml')))}")


def _ignore_runs(path: Path) -> None:
    before = path.read_bytes() if path.exists() else b""
    if b"runs" not in (line.strip().strip(b"/") for line in before.splitlines()):
        rule = b"# Run directories and their cache hold corpus text.\nruns/\n"
        path.write_bytes(before + b"\n" * bool(before) + rule)
        print(visible(f"{'added ' if before else 'wrote '} {path} (git now ignores runs/)"))
