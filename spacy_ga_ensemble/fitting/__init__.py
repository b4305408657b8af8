"""Fitting a pipeline's components, and running them, on labelled Docs."""
