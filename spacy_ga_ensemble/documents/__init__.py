"""Docs as batches, and spans back on their Docs."""
