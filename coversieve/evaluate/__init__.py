"""Measures a catalog against labels: what each setting prunes, and which covers it loses."""
