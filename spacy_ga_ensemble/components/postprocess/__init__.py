"""The document-level rules of Szarvas, Farkas & Kocsor (2006), section 3.4."""
