"""A page that shows each text with its entities highlighted."""

import zlib
from collections.abc import Sequence
from html import escape

from spacy_ga_ensemble.writing.formats import framed, output_format
from spacy_ga_ensemble.writing.tagged import TaggedText, TextSpan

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
mark mark { padding-block: 0; outline: 1px solid hsl(var(--hue) 60% 35%) }
</style>
"""


@output_format(".html", ".htm", join=framed(_HEADER, "</html>\n"))
def encode_html(texts: Sequence[TaggedText]) -> bytes:
    page = "".join(piece for text in texts for piece in _article(text))
    return page.encode(errors="backslashreplace")


def _article(tagged: TaggedText) -> list[str]:
    """Marks nest. One that crosses another is cut there, and its last piece named."""
    pieces = [f'<article><h2>{escape(str(tagged.id))}</h2><p dir="auto">']
    spans = [span for span in tagged.spans if span.start < span.end]
    waiting = sorted(spans, key=lambda span: (span.start, -span.end))[::-1]
    opened: list[tuple[TextSpan, int]] = []  # with the place of its mark in `pieces`
    shown = 0
    for edge in sorted({edge for span in spans for edge in span[:2]}):
        pieces.append(escape(tagged.text[shown:edge]))
        shown, starting = edge, []
        while any(span.end == edge for span, _ in opened):
            span, place = opened.pop()
            pieces.append("</mark>")
            if span.end > edge:
                pieces[place] = _mark(span, "data-piece")
                starting.append(span)
        while waiting and waiting[-1].start == edge:
            starting.append(waiting.pop())
        for span in sorted(starting, key=lambda span: -span.end):
            opened.append((span, len(pieces)))
            pieces.append(_mark(span, "data-label"))
    return [*pieces, f"{escape(tagged.text[shown:])}</p></article>\n"]


def _mark(span: TextSpan, attribute: str) -> str:
    _, _, label, score = span
    title = label if score is None else f"{label}, confidence {score:.2f}"
    # A hash gives a label the same colour in every part and on every page.
    hue = zlib.crc32(label.encode()) % 360
    return (
        f'<mark {attribute}="{escape(label)}" title="{escape(title)}" '
        f'style="--hue:{hue}">'
    )
