"""A page that shows each text with its entities highlighted."""

import zlib
from collections.abc import Iterator, Sequence
from html import escape

from spacy_ga_ensemble.writing.formats import framed, output_format
from spacy_ga_ensemble.writing.tagged import TaggedText

# Labels are drawn by the style sheet, so that copied text comes without them.
_HEADER = """<!doctype html>
<html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'">
<title>Entities</title>
<style>
body { max-width: 50rem; margin: auto; padding: 1rem; font: 1rem/1.9 system-ui;
  color: #1b1b1b; background: white; overflow-wrap: anywhere }
article { border-top: 1px solid #ddd; content-visibility: auto;
  contain-intrinsic-size: auto 8rem }
h2 { margin: .5rem 0 0; font-size: .8rem; color: #595959 }
p { margin: 0 0 1rem; white-space: pre-wrap }
mark { padding: .1em .3em; border-radius: .3em; color: inherit;
  background: hsl(var(--hue) 85% 85%) }
mark::after { content: attr(data-label); margin-inline-start: .4em;
  font-size: .7em; font-weight: bold; unicode-bidi: isolate; white-space: nowrap }
</style>
"""


@output_format(".html", ".htm", join=framed(_HEADER, "</html>\n"))
def encode_html(texts: Sequence[TaggedText]) -> bytes:
    page = "".join(piece for text in texts for piece in _article(text))
    return page.encode(errors="backslashreplace")


def _article(tagged: TaggedText) -> Iterator[str]:
    yield f'<article><h2>{escape(str(tagged.id))}</h2><p dir="auto">'
    text, shown = tagged.text, 0
    for start, end, label, score in tagged.spans:
        if start < shown:
            continue
        title = label if score is None else f"{label}, confidence {score:.2f}"
        # A hash gives a label the same colour in every part and on every page.
        hue = zlib.crc32(label.encode()) % 360
        yield (
            f'{escape(text[shown:start])}<mark data-label="{escape(label)}" '
            f'title="{escape(title)}" style="--hue:{hue}">'
            f"{escape(text[start:end])}</mark>"
        )
        shown = end
    yield f"{escape(text[shown:])}</p></article>\n"
