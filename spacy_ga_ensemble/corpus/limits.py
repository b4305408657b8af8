"""Sizes past which a file is refused at once. Each is far above real use."""

# Characters in a line. A JSON export may be one line, so JSON is exempt.
MAX_LINE_LENGTH = 10_000_000
# Characters in one annotated or raw text.
MAX_TEXT_LENGTH = 10_000_000
# Punctuation marks in a row. spaCy's tokenizer takes quadratic time over them.
MAX_PUNCTUATION_RUN = 2_000
MAX_JSON_DEPTH = 100
MAX_COLUMNS = 1_000
# Entities that hold one token.
MAX_NESTING = 100
# Tokens of an entity that is given by its text alone. A longer one is not found.
MAX_STRING_TOKENS = 100
# Characters of Python source. Its parser takes some hundred bytes for each.
MAX_PYTHON_LENGTH = 10_000_000
# A compressed file may unpack to this many bytes, or this many times its size.
MAX_UNPACKED_BYTES = 200_000_000
MAX_UNPACKED_RATIO = 200
