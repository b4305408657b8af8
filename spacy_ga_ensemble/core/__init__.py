"""Texts, spans, tags, scores and stored files, as plain arrays."""
