"""What `--unlabelled` adds when only 500 sentences of a corpus are labelled.

`python -m benchmarks.unlabelled RESULTS`. The raw text is the rest of the training set.
"""

import statistics
import sys
from pathlib import Path

from benchmarks.peers import measure, print_header, print_row
from benchmarks.systems import Workspace, raw_text

CORPORA = ("conll2003-en", "szeged-ner-hu", "conll2002-es-latin1", "ilner-hi")
SENTENCES = 500


def gain_on(results: Path, corpus: str) -> float:
    space = Workspace(results, corpus, SENTENCES)
    without = measure(space, "efficiency")["f1"]
    rest = Workspace(results, corpus).docs("train")[len(space.docs("train")) :]
    raw = space.folder / "raw.txt"
    raw.write_text("\n\n".join(raw_text(doc, "\n") for doc in rest), "utf8")
    space.trained("unlabelled", "--unlabelled", raw)
    with_text = measure(space, "unlabelled")["f1"]
    print_row(corpus, f"{sum(map(len, rest)):,}", f"{without:.2f}", f"{with_text:.2f}")
    return with_text - without


def main(results: Path) -> None:
    print_header("corpus", "raw tokens", "F1 without", "F1 with")
    gains = [gain_on(results, corpus) for corpus in CORPORA]
    print(f"\nMean gain: {statistics.mean(gains):+.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
