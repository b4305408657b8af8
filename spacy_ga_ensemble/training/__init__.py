"""Fitting members: cross-validation, caching and parallel runs."""
