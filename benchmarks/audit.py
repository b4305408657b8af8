"""`audit` of the CoNLL-2003 test, judged by the corrections of Wang et al. (2019).

python -m benchmarks.audit FOLDER    # cleanlab's rows need `pip install cleanlab`

The default preset is trained into FOLDER, unless it is there already.
"""

import sys
import warnings
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict

from benchmarks.corpora import corpora_folder
from spacy_ga_ensemble import EnsembleWarning, audit, read_corpus, report, train
from spacy_ga_ensemble.core.arrays import Doubles, Mask, owners_of
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.reports.findings import Findings
from spacy_ga_ensemble.reports.mistakes import SIGNS, signs_of_mistakes

FIRST = (25, 50, 100, 200)
FOLDS = 5


def print_row(name: str, scores: Doubles, is_wrong: Mask) -> None:
    hits = is_wrong[np.argsort(-scores, kind="stable")]
    precisions = hits.cumsum() / np.arange(1, len(hits) + 1)
    counts = " | ".join(str(hits[:first].sum()) for first in FIRST)
    print(f"| {name} | {counts} | {precisions[hits].mean():.2f} |")


def highest(findings: Findings, scored: Iterable[tuple[int, float]]) -> Doubles:
    """From tokens' scores to sentences'."""
    text = findings.trial.gold.text
    sentences, scores = owners_of(text.sentence_bounds), np.zeros(text.sentence_count)
    for token, score in scored:
        scores[sentences[token]] = max(scores[sentences[token]], score)
    return scores


def confidences(spans: Spans) -> dict[tuple[int, int, str], float]:
    assert spans.scores is not None
    return dict(zip(spans, spans.scores.tolist(), strict=True))


def by_confidence(findings: Findings) -> Doubles:
    """That of an entity which the gold lacks, or half the doubt of one that it has."""
    gold, sure = set(findings.trial.gold.entities), confidences(findings.candidates)
    extra = [(e[0], sure[e]) for e in findings.elected if e not in gold]
    return highest(findings, extra + [(e[0], (1 - sure.get(e, 0)) / 2) for e in gold])


def cross_validated(findings: Findings, is_changed: Mask) -> Doubles:
    """The same signs, with weights fitted on the other documents' corrections."""
    assert findings.table is not None
    trial, voters = findings.trial, findings.weights.electorate.members
    found = list(
        signs_of_mistakes(trial, findings.candidates, [findings.table.corpus], voters)
    )
    starts = [mistake.start for mistake, _ in found]
    probabilities = cross_val_predict(
        LogisticRegression(max_iter=1000),
        [[signs[name] for name in SIGNS] for _, signs in found],
        [is_changed[mistake.start : mistake.end].any() for mistake, _ in found],
        groups=owners_of(trial.text.document_bounds)[starts],
        cv=GroupKFold(FOLDS),
        method="predict_proba",
    )
    return highest(findings, zip(starts, probabilities[:, 1], strict=True))


def cleanlab(findings: Findings, voters: Sequence[Spans]) -> Doubles:
    """With a class for each label, whose probability is the voters' mean score."""
    from cleanlab.token_classification.rank import get_label_quality_scores

    gold = findings.trial.gold
    classes = {label: i for i, label in enumerate(gold.entities.labels, 1)}
    given = np.zeros(len(gold.text), int)
    for start, end, label in gold.entities:
        given[start:end] = classes[label]
    probabilities = np.zeros((len(gold.text), len(classes) + 1))
    for spans in voters:
        for (start, end, label), score in confidences(spans).items():
            probabilities[start:end, classes[label]] += score / len(voters)
    probabilities[:, 0] = np.maximum(1 - probabilities.sum(axis=1), 0)
    sentences = [slice(*each) for each in pairwise(gold.text.sentence_bounds)]
    quality, _ = get_label_quality_scores(
        [given[each].tolist() for each in sentences],
        [probabilities[each] for each in sentences],
    )
    return 1 - quality


def tags_of(path: Path) -> list[str]:
    return [f"{t.ent_iob_}{t.ent_type_}" for doc in read_corpus(path) for t in doc]


def main(folder: Path) -> None:
    data, model = corpora_folder() / "conll2003-en", folder / "conll"
    if not model.exists():
        train(data / "train.conll", model, lang="en", dev=data / "dev.conll")
    test = read_corpus(data / "test.conll", lang="en")
    corrected = corpora_folder() / "conll2003-corrected" / "test.conll"
    is_changed = np.array(tags_of(test.path)) != np.array(tags_of(corrected))
    findings = report(model, test, output=folder / "report.html")
    starts = findings.trial.gold.text.sentence_bounds[:-1]
    is_wrong = np.logical_or.reduceat(is_changed, starts)
    listed = {r["meta"]["line"]: r["meta"]["score"] for r in audit(model, test).records}
    lines = test.token_list.lines[starts].tolist()
    ways = {
        "`audit`": np.array([listed.get(line, 0) for line in lines]),
        "its signs, cross-validated": cross_validated(findings, is_changed),
        "confidence alone": by_confidence(findings),
    }
    if find_spec("cleanlab"):
        members = list(findings.member_spans.values())
        ways["cleanlab, on the vote"] = cleanlab(findings, [findings.candidates])
        ways["cleanlab, on the members' mean"] = cleanlab(findings, members)
    print(f"{is_wrong.sum()} of {len(is_wrong):,} sentences were corrected.")
    print(
        f"| ranking | {' | '.join(f'first {n}' for n in FIRST)} | average precision |"
    )
    print("| --- " * (len(FIRST) + 2) + "|")
    for name, scores in ways.items():
        print_row(name, scores, is_wrong)
    scores = ways["`audit`"]
    for cut in (0, 0.5):
        kept = is_wrong[scores > cut]
        print(f"A score over {cut}: {len(kept)} sentences, {kept.sum()} corrected.")


if __name__ == "__main__":
    warnings.simplefilter("ignore", EnsembleWarning)
    main(Path(sys.argv[1]))
