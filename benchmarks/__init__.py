"""Timings beside peers. Run a module from the project root: `python -m benchmarks.prune`."""
