"""The built-in strategies. Each module registers its own."""
