"""Outside NER systems as members."""
