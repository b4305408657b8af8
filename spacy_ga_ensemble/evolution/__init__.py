"""Genetic algorithms over vote weights and feature sets."""
