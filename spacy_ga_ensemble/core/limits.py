"""Sizes past which input is refused at once. Each is far above real use."""

MAX_LABELS = 1_000
MAX_MEMBERS = 1_000
