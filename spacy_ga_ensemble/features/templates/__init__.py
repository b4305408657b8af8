"""The built-in feature templates, with the sources that they read."""
