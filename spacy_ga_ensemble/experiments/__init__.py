"""What `compare` fits and scores."""
