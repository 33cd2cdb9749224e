"""Timings beside peers. Run a module from the project root: `python -m benchmarks.prune`."""

import os

# Some peers import ONNX Runtime, which would report its use.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
