"""Side-by-side timings against other tools. `python -m benchmarks --help` lists the suites."""
