"""A module per matcher."""
