"""Fit the `progression` descriptor. Nothing else in coversieve imports PyTorch."""

from coversieve_indexer.training.fit import FINE_TUNING_STEPS, fit_descriptor

__all__ = ["FINE_TUNING_STEPS", "fit_descriptor"]
