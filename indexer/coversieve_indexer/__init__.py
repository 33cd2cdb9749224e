"""Offline work on a catalog: walking sources, extracting in parallel, writing and training."""
