"""Choosing a member's feature templates by cross-validation."""
