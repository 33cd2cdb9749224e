"""Offline work on a catalog: walking sources, extracting in parallel, writing and training."""

GRACE_SECONDS = 300
"""How long the files of an earlier version stay, for readers that have not moved on yet."""
