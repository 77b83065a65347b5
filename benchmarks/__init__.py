"""Measurements behind the figures in docs/, and the bundled runs. Run each with `python -m benchmarks.NAME`."""
