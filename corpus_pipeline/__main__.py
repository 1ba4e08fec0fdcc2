"""The entry point, kept light so that Ctrl-C during start-up is handled too."""

import gc
import os
import sys


def main() -> None:
    # Importing pydantic and parsing a tokenizer make many long-lived objects, and going through
    # them again and again, and once more at exit, is a good part of a short run.
    gc.set_threshold(500_000)
    # Importing NumPy starts OpenBLAS's threads, which would each spin for some 70 ms.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")
    # Arrow's allocator keeps freed pages for longer, which adds up to 70 MiB on Parquet.
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "50")
    try:
        from corpus_pipeline.cli.main import main as run_command
        from corpus_pipeline.machine import reuse_freed_memory

        reuse_freed_memory()
        run_command()
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
