#!/usr/bin/env bash
# Install the wheel, and then the last commit by its git URL, with no extras. From each, write
# the starter configs into an empty folder and run the README's commands there.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"${PYTHON:-python3}" -m venv "$work/venv"
export PATH="$work/venv/bin:$PATH" PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1
pip wheel --no-deps --wheel-dir "$work" "$repository"

for source in "$work"/corpus_pipeline-*-py3-none-any.whl "git+file://$repository"; do
    echo "== $source"
    pip install "$source"
    cd "$(mktemp -d "$work/project.XXXX")"
    corpus-pipeline init >/dev/null
    corpus-pipeline validate configs/*.yml >/dev/null
    corpus-pipeline run configs/hindi_bpe.yml
    grep '^corpus-pipeline ' "$repository/README.md" >commands.sh
    mkdir -p data/hi  # the README's stand-in for a reader's own text
    cp "$repository"/corpus_pipeline/builtin/text/hindi/story-*.txt data/hi
    bash -e commands.sh >/dev/null
    pip uninstall --yes corpus-pipeline
done
echo "Both installs work."
