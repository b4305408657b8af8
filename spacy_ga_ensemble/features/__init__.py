"""Feature templates, and the integer columns that they make."""
