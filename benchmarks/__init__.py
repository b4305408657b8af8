"""Measurements of the project, each run as `python -m benchmarks.<topic>`."""
