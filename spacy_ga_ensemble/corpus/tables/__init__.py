"""What the formats with one token a row share."""
