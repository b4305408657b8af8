"""Does `redact` reach its recall on new text, and how does it compare with Presidio?

Both get the same raw text: each document's words with spaces, and a sentence a line.
"""

import argparse
import json
import re
import subprocess
import time
import warnings
from pathlib import Path

import spacy

from benchmarks.systems import SYSTEMS, Workspace
from spacy_ga_ensemble import EnsembleError, EnsembleWarning, redact
from spacy_ga_ensemble.analysis.evaluation import score_redaction

CORPORA = ["conll2003-en", "wikigold", "conll2002-es-latin1"]
LABELS = ["PER", "LOC", "ORG"]
MASK = "█"


def raw_texts(docs):
    """With the Docs' own offsets."""
    return ["\n".join(sentence.text for sentence in doc.sents) for doc in docs]


def ours(nlp, texts, recall, labels=None):
    """The hidden spans, the CPU seconds, and the expected recall."""
    redact(nlp, texts[:20], recall=recall, labels=labels)  # loads the machine code
    started = time.process_time()
    result = redact(nlp, texts, recall=recall, labels=labels, mask=MASK)
    seconds = time.process_time() - started
    spans = [[m.span() for m in re.finditer(f"{MASK}+", t)] for t in result.records]
    return spans, seconds, result.expected


def presidio(python, texts):
    script = Path(__file__).with_name("presidio_peer.py")
    given = json.dumps(texts).encode()
    # With -I, it sees neither this folder nor this environment.
    done = subprocess.run(
        [python, "-I", script], input=given, stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout)


def cells(docs, spans, labels=()):
    score = score_redaction(docs, spans, labels)
    return f"{100 * score.recall:.1f} | {100 * score.precision:.1f}"


def pipeline(workspace, system):
    workspace.trained(system)
    return spacy.load(workspace.model(system))


def reach(arguments):
    print("| corpus | sentences | expected | hidden | precision | vote | precision |")
    print("| --- " * 7 + "|")
    for corpus in arguments.corpora:
        workspace = Workspace(arguments.results, corpus, arguments.sentences)
        nlp, docs = (
            pipeline(workspace, arguments.system),
            workspace.docs(arguments.part),
        )
        texts = raw_texts(docs)
        try:
            spans, _, expected = ours(nlp, texts, arguments.recall)
            found = f"{100 * expected.recall:.1f} | {cells(docs, spans)}"
        except EnsembleError as error:
            best = re.search(r"it can is ([\d.]+)", str(error))[1]
            found = f"refused: at best {100 * float(best):.1f} | |"
        voted = [[(e.start_char, e.end_char) for e in d.ents] for d in nlp.pipe(texts)]
        size = arguments.sentences or "all"
        print(f"| {corpus} | {size} | {found} | {cells(docs, voted)} |", flush=True)


def beside_presidio(arguments):
    print("| test set | system | hidden | precision | tokens a second |")
    print("| --- " * 5 + "|")
    workspaces = [Workspace(arguments.results, each) for each in arguments.corpora]
    pipelines = {each.corpus: pipeline(each, arguments.system) for each in workspaces}
    for workspace in workspaces:
        docs = workspace.docs(arguments.part)
        texts, tokens = raw_texts(docs), sum(map(len, docs))
        runs = {"Presidio": presidio(arguments.presidio, texts)}
        for corpus, nlp in pipelines.items():
            try:
                spans, seconds, _ = ours(nlp, texts, arguments.recall, LABELS)
                runs[f"ours, from {corpus}"] = spans, seconds
            except EnsembleError as error:
                print(f"| {workspace.corpus} | ours, from {corpus} | {error} | | |")
        for name, (spans, seconds) in runs.items():
            found = f"{cells(docs, spans, LABELS)} | {tokens / seconds:,.0f}"
            print(f"| {workspace.corpus} | {name} | {found} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a folder outside the checkout")
    parser.add_argument("--corpora", nargs="+", default=CORPORA)
    parser.add_argument("--system", choices=SYSTEMS, default="efficiency")
    parser.add_argument("--sentences", type=int, help="train on the first so many")
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    parser.add_argument("--recall", type=float, default=0.95)
    parser.add_argument(
        "--presidio",
        metavar="PYTHON",
        help="compare with Presidio, which this Python has with en_core_web_lg",
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", EnsembleWarning)
    (beside_presidio if arguments.presidio else reach)(arguments)


if __name__ == "__main__":
    main()
