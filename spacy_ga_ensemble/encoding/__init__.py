"""A frozen pretrained encoder: fetching it, running it and keeping its states."""
