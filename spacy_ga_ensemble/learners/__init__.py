"""Learners: feature columns in, a tagger out."""
