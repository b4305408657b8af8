"""Tagging beside spaCy's `ner`, with more jobs, and in a server.

    python -m benchmarks.tagging RESULTS [calls] [command] [jobs] [server]

It shares its pipeline with `benchmarks.peers`. `jobs` needs two idle cores.
"""

import argparse
import json
from collections.abc import Iterator
from itertools import count, cycle
from pathlib import Path

import psutil
import spacy

from benchmarks.measuring import Cost, cost_of
from benchmarks.peers import print_header, print_row
from benchmarks.speed import CONDITIONS, tokens_a_second
from benchmarks.systems import BRIEF, Workspace, raw_text

SYSTEM = "efficiency"
_ENGLISH = "wikigold", "uner-en-ewt", "crossner-science", "wnut17", "ncbi-disease-iobes"
_TOKENS, _TIMES_LONGER, _SENTENCES_A_TEXT, _ROUNDS = 1_000_000, 8, 10, 3
_REQUESTS, _NEW_WORDS_A_REQUEST = 15_000, 10
# The least that a script can do: it keeps and writes nothing.
_PIPE = """
import json, sys, spacy
texts = (json.loads(line)["text"] for line in open(sys.argv[2], encoding="utf-8"))
for doc in spacy.load(sys.argv[1]).pipe(texts, batch_size=64):
    doc.ents
"""


def _passages(space: Workspace) -> Iterator[tuple[str, int]]:
    """English that the pipeline has not learned from, with its number of tokens."""
    others = [Workspace(space.results, corpus) for corpus in _ENGLISH]
    parts = [(space, "dev"), (space, "test")]
    parts += [(other, part) for other in others for part in ("train", "dev", "test")]
    for doc in (doc for own, part in parts for doc in own.docs(part)):
        sentences = list(doc.sents)
        for first in range(0, len(sentences), _SENTENCES_A_TEXT):
            some = sentences[first : first + _SENTENCES_A_TEXT]
            yield "\n".join(each.text for each in some), sum(map(len, some))


def _texts(space: Workspace, tokens: int) -> Path:
    """Each text has a word of its own, so that a vocabulary would keep growing."""
    path = space.folder / f"texts-{tokens}.jsonl"
    if not path.exists():
        lines = []
        for number, (text, length) in enumerate(cycle(_passages(space))):
            lines.append(json.dumps({"text": f"{text} ref{number:x}"}) + "\n")
            if (tokens := tokens - length - 1) <= 0:
                break
        path.write_text("".join(lines))
    return path


def _tag(space: Workspace, texts: Path, jobs: int = 1) -> Cost:
    command = ["-m", "spacy", "ga-ensemble", "tag", space.model(SYSTEM), texts]
    command += ["--output", space.folder / "tagged.jsonl", "--jobs", jobs]
    return cost_of(command, space.folder / "tagging.log")


def calls(space: Workspace) -> None:
    space.trained(BRIEF)
    speeds = tokens_a_second(space, [SYSTEM, BRIEF])
    print_header("tokens a second", "ours", "spaCy's `ner`", "ratio")
    for condition in CONDITIONS:
        ours, theirs = speeds[SYSTEM][condition], speeds[BRIEF][condition]
        print_row(condition, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}")


def command(space: Workspace) -> None:
    space.trained(BRIEF)
    texts, log = _texts(space, _TOKENS), space.folder / "tagging.log"
    ours = min(_tag(space, texts).cpu_seconds for _ in range(_ROUNDS))
    theirs = cost_of(["-c", _PIPE, space.model(BRIEF), texts], log).cpu_seconds
    print(f"CPU s: tag {ours:.1f}, spaCy's ner {theirs:.1f}, ratio {theirs / ours:.1f}")
    lines = (space.folder / "tagged.jsonl").read_bytes().splitlines()
    records = list(map(json.loads, lines))
    docs = spacy.load(space.model(SYSTEM)).pipe(record["text"] for record in records)
    differing = sum(
        [(s["start"], s["end"], s["label"]) for s in record["spans"]]
        != [(e.start_char, e.end_char, e.label_) for e in doc.ents]
        for record, doc in zip(records, docs, strict=True)
    )
    print(f"Texts whose entities differ from nlp.pipe's: {differing} of {len(lines):,}")


def jobs(space: Workspace) -> None:
    print_header("tokens", "1 job, s", "2 jobs, s", "ratio", "1 job, MB", "2 jobs, MB")
    for tokens in (_TOKENS, _TIMES_LONGER * _TOKENS):
        one, two = (_tag(space, _texts(space, tokens), each) for each in (1, 2))
        times = one.wall_seconds, two.wall_seconds, one.wall_seconds / two.wall_seconds
        peaks = one.peak_megabytes, two.peak_megabytes
        print_row(tokens, *(f"{t:.2f}" for t in times), *(f"{p:.0f}" for p in peaks))


def server(space: Workspace) -> None:
    """As in the manual, and then with no zone."""
    nlp, numbers = spacy.load(space.model(SYSTEM)), count()
    nlp(raw_text(space.docs("dev")[0]))

    def request() -> None:
        words = (f"ref{next(numbers):x}" for _ in range(_NEW_WORDS_A_REQUEST))
        nlp(f"Ada Reed sent {' '.join(words)} to Oslo.")

    def in_zone() -> None:
        with nlp.memory_zone():
            request()

    in_zone()
    for way in (in_zone, request):
        before = psutil.Process().memory_info().rss
        for _ in range(_REQUESTS):
            way()
        grown = (psutil.Process().memory_info().rss - before) / 1e6
        words = _REQUESTS * _NEW_WORDS_A_REQUEST
        print(f"{way.__name__}: {grown:.0f} MB more after {words:,} new words")


def main() -> None:
    parts = {part.__name__: part for part in (server, calls, command, jobs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}")
    arguments = parser.parse_args()
    space = Workspace(arguments.results, "conll2003-en")
    space.trained(SYSTEM)
    warm_up = ["-m", "spacy", "ga-ensemble", "warm-up", space.model(SYSTEM)]
    cost_of(warm_up, space.folder / "tagging.log")
    for name in arguments.parts or parts:
        parts[name](space)


if __name__ == "__main__":
    main()
