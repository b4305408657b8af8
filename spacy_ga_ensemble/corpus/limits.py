"""Sizes past which a file is refused at once. Each is far above real use."""

# Characters in a line. A JSON export may be one line, so JSON is exempt.
MAX_LINE_LENGTH = 10_000_000
# Characters in one annotated or raw text.
MAX_TEXT_LENGTH = 10_000_000
# Punctuation marks in a row. spaCy's tokenizer takes quadratic time over them.
MAX_PUNCTUATION_RUN = 2_000
MAX_JSON_DEPTH = 100
MAX_COLUMNS = 1_000
