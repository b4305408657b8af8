"""The tables and summaries that commands print."""

from __future__ import annotations

import json
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from wasabi import table

from spacy_ga_ensemble.core.errors import printable
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.corpus.corpus import Corpus, example_sentence

if TYPE_CHECKING:
    from spacy_ga_ensemble.analysis.adjudication import Adjudication
    from spacy_ga_ensemble.analysis.evaluation import Evaluation
    from spacy_ga_ensemble.analysis.statistics import Comparison, Point, Row
    from spacy_ga_ensemble.core.scoring import PartialScore, Score
    from spacy_ga_ensemble.voting.bootstrap import Estimate
    from spacy_ga_ensemble.voting.label_maps import Meaning
    from spacy_ga_ensemble.voting.search import SearchResult


_SCORE_COLUMNS = ("Precision", "Recall", "F1")
_SCHEMES = {
    "exact": "exact: right boundaries, any label",
    "partial": "partial: as exact, and half for an overlap",
    "ent_type": "ent_type: right label, any overlap",
}
_RATES = (*_SCORE_COLUMNS, "95% interval")
_READINGS_SHOWN = 5
_FRONT_POINTS_SHOWN = 10


def print_table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    words: Sequence[int] = (0,),
    spacing: int = 3,
) -> None:
    """words: the columns that are set to the left. Numbers are set to the right."""
    aligns: Any = ["l" if i in words else "r" for i in range(len(header))]
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    print(
        table(cells, header, divider=True, aligns=aligns, max_col=1000, spacing=spacing)
    )


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _percentages(*rates: float) -> list[str]:
    return [f"{100 * rate:.2f}" for rate in rates]


def print_corpus(corpus: Corpus) -> None:
    """Print what was read, and everything that reading changed."""
    counts = corpus.counts
    sizes = {
        "document": counts.documents,
        "sentence": counts.sentences,
        "token": counts.tokens,
        "unknown token": counts.unknown_tokens,
    }
    listed = ", ".join(counted(size, name) for name, size in sizes.items() if size)
    entities = counted(sum(counts.entities.values()), "entity", "entities")
    print(f"{corpus.path}: {listed}, {entities}")
    readings = Counter(corpus.readings.values())
    for reading, files in readings.most_common(_READINGS_SHOWN):
        print(f"Read {f'{files:,} files ' * (files > 1)}as {printable(reading)}")
    if len(readings) > _READINGS_SHOWN:
        print(f"Read other files in {len(readings) - _READINGS_SHOWN:,} more ways")
    if example := example_sentence(corpus):
        print(f"Example: {printable(example)}")
    if counts.entities:
        rows = [(label, f"{count:,}") for label, count in counts.entities.items()]
        print_table(("Label", "Entities"), rows)
    for (old, new), count in sorted(corpus.relabelled.items()):
        change = "dropped" if new == OUTSIDE else f"renamed {new}"
        print(f"Label map: {count:,} x {old} {change}")
    print("Repairs:" if corpus.repairs else "Repairs: none")
    for repair in corpus.repairs:
        print(repair)


_print_narrow = partial(print_table, spacing=2)


def print_comparison(comparison: Comparison) -> None:
    # Here, since it loads SciPy.
    from spacy_ga_ensemble.analysis.statistics import EXPLANATION
    from spacy_ga_ensemble.voting.bootstrap import RESAMPLES

    _print_rows(comparison)
    best, hindsight = comparison.best_member, comparison.best_member_on_test
    _say(
        f"The best member, {best.name}, was chosen on held-out text."
        + (f" On the test set itself it is {hindsight.name}." * (hindsight is not best))
        + f" Intervals come from {RESAMPLES:,} paired bootstrap resamples of "
        f"{comparison.unit_count:,} {comparison.unit}; * marks one that excludes 0. "
        "A GA's row is its first run."
    )
    for row in comparison.methods:
        if row.name in comparison.anova:
            _print_anova(comparison, row)
    if comparison.anova:
        _say(EXPLANATION)
    method = comparison.curve_method
    _print_curve(f"By ensemble size ({method})", "Members", comparison.by_members)
    _print_curve(f"By training size ({method})", "Tokens", comparison.by_training)
    for note in comparison.notes:
        _say(note)


def _print_rows(comparison: Comparison) -> None:
    best = comparison.best_member
    rows = []
    for row in comparison.rows:
        gap = row.estimate.minus(best.estimate)
        low, high = (f"{100 * end:+.2f}" for end in gap.interval)
        against = (
            f"{100 * gap.value:+.2f} [{low}, {high}] {'*' if gap.is_clear else ' '}"
        )
        if row is best:
            against = "the best member  "
        rule = "member" if row.kind == "member" else row.rule or ""
        rows.append([row.title, rule, *_rates(row.estimate), against])
    _print_narrow(
        ["Test set", "Rule", *_RATES, "F1 against best member"], rows, words=(0, 1)
    )


def _print_anova(comparison: Comparison, row: Row) -> None:
    by_measure = comparison.anova[row.name]
    anova, scores = by_measure["f1"], [100 * run.f1 for run in row.runs]
    overall = "every run scored the same, so there is no variance to test against"
    if anova.f is not None:
        overall = f"F = {anova.f:,.1f}, p = {_p(anova.p)}"
    print()
    _say(
        f"ANOVA of {row.full_title} over {len(scores)} runs: mean F1 "
        f"{100 * anova.mean:.2f}, standard deviation {100 * anova.deviation:.2f}, from "
        f"{min(scores):.2f} to {max(scores):.2f}; {overall}."
    )
    titles = {each.name: each.full_title for each in comparison.methods}
    rows = [
        [
            titles.get(name, name.capitalize()),
            f"{100 * gap.difference:+.2f} +/- {100 * gap.standard_error:.2f}",
            *(_p(by_measure[m].rivals[name].p) for m in ("f1", "precision", "recall")),
        ]
        for name, gap in anova.rivals.items()
    ]
    _print_narrow(
        ["Against", "Mean F1 difference", "p", "p, precision", "p, recall"], rows
    )


def _print_curve(title: str, size: str, points: Sequence[Point]) -> None:
    if points:
        print(f"\n{title}")
        rows = [
            [f"{p.size:,}", *_rates(p.estimate), f"{100 * p.best_member.score.f1:.2f}"]
            for p in points
        ]
        _print_narrow([size, *_RATES, "Best member's F1"], rows, words=())


def _rates(estimate: Estimate) -> list[str]:
    low, high = _percentages(*estimate.interval())
    return [*_score_cells(estimate.score), f"[{low}, {high}]"]


def _p(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.2g}" if value else "<1e-300"


def _say(text: str) -> None:
    print(textwrap.fill(text, 88, break_on_hyphens=False, break_long_words=False))


def print_evaluation(result: Evaluation) -> None:
    _print_scores("Label", [*result.labels.items(), ("all labels", result.overall)])
    if result.inner is not None and result.outer is not None:
        _print_scores("Nesting", [("outer", result.outer), ("inner", result.inner)])
    if result.members:
        _print_scores("Member", [*result.members.items(), ("pipeline", result.overall)])
    if result.seen is not None and result.new is not None:
        parts = [("seen in training", result.seen), ("new", result.new)]
        _print_scores("Entity", parts)
    if hidden := result.redaction:
        print(
            f"Redaction hides {hidden.hidden_entities:,} of {hidden.entities:,} "
            f"entities completely ({hidden.recall:.1%}).\nOf its "
            f"{hidden.hidden_characters:,} characters, {hidden.needless_characters:,} "
            f"are hidden needlessly ({1 - hidden.precision:.1%})."
        )
    errors = [*result.errors_by_label.items(), ("all errors", result.errors)]
    print_table(
        ["Errors", *map(str.capitalize, result.errors)],
        [(label, *counts.values()) for label, counts in errors],
    )
    if not result.partial_match:
        print("Partial matches are left out, since some entities overlap.")
        return
    rows = [(x, *_score_cells(result.partial_match[n])) for n, x in _SCHEMES.items()]
    print_table(["Partial match", *_SCORE_COLUMNS], rows)


def _print_scores(heading: str, scores: list[tuple[str, Score]]) -> None:
    rows = [(name, *_score_cells(score), score.gold) for name, score in scores]
    print_table([heading, *_SCORE_COLUMNS, "Entities"], rows)


def _score_cells(score: Score | PartialScore) -> list[str]:
    return _percentages(score.precision, score.recall, score.f1)


def print_label_map(member: str, meanings: Sequence[Meaning], has_gold: bool) -> None:
    if not meanings:
        return
    rows = [
        (
            each.label,
            _fate(each, has_gold),
            f"{each.spans:,}",
            f"{each.closest} ({each.share:.0%})" if each.closest else "none",
        )
        for each in meanings
    ]
    print(f"Label map of {member}:")
    closest = "Closest gold label" if has_gold else "The others mostly say"
    header = ("Its label", "Becomes", "Spans", closest)
    print_table(header, rows, words=(0, 1, 3))
    nearest = max(meanings, key=lambda each: (each.meant != each.closest) * each.share)
    changed = nearest.closest if nearest.closest != nearest.meant else None
    example = json.dumps({nearest.label: changed or OUTSIDE}, ensure_ascii=False)
    print(f"To set a row yourself: --member-map {shlex.quote(f'{member}={example}')}")


def _fate(meaning: Meaning, has_gold: bool) -> str:
    fate = "dropped" if meaning.meant == OUTSIDE else meaning.meant
    extra = ", not in the gold" if has_gold else ", its own"
    return fate + extra * meaning.is_extra + " (given)" * meaning.is_given


def print_search(result: SearchResult) -> None:
    """Held-out scores of each member and strategy, what was kept, and the verdict."""
    if result.estimates:
        _print_estimates(result)
    elif result.summary.rows:
        header, *rows = result.table()
        _print_narrow(header, rows, words=(0, 1))
        if result.front and result.dev_members != result.members:
            step = -(-len(result.front) // _FRONT_POINTS_SHOWN)
            points = [f"{100 * p:.1f}/{100 * r:.1f}" for p, r in result.front[::step]]
            print(f"Precision/recall front, on the whole table: {', '.join(points)}")
    if result.pruned:
        print(f"Pruned, as they add nothing: {', '.join(result.pruned)}.")
    print(result.reason)
    for line in result.summary.verdict:
        print(printable(line))
    for caution in result.summary.cautions:
        print(f"Caution: {printable(caution)}")


def _print_estimates(result: SearchResult) -> None:
    rows = []
    for name, overall in result.members.items():
        by_label = result.estimates[name]
        scores = {"all": overall, **(by_label if len(by_label) > 1 else {})}
        for i, (label, score) in enumerate(scores.items()):
            # Whole points, as estimates are no finer.
            precision = f"{100 * score.precision:.0f}" if score.predicted else "-"
            cells = f"{score.predicted:,}", precision, f"{100 * score.recall:.0f}"
            rows.append((name * (i == 0), label, *cells))
    header = ("Member", "Label", "Entities", "Estimated precision", "Estimated recall")
    print_table(header, rows, words=(0, 1))


def print_adjudication(result: Adjudication) -> None:
    rows = [
        (
            name if name.isprintable() else ascii(name),
            f"{each.texts:,}",
            f"{each.entities:,}",
            *map(_percent, (each.agreement, each.precision, each.recall)),
        )
        for name, each in sorted(
            result.annotators.items(), key=lambda pair: -(pair[1].agreement or 0)
        )
    ]
    header = "Annotator", "Texts", "Entities", "Agreement", "Estimated P", "Estimated R"
    print_table(header, rows)
    labels = ", ".join(f"{k} {_percent(v)}" for k, v in result.label_agreement.items())
    print(f"Agreement, as F1 between two people: {_percent(result.agreement)}")
    print(f"By label: {labels}")
    metas = [record["meta"] for record in result.records]
    entities = sum(len(record["spans"]) for record in result.records)
    print(
        f"Merged {len(metas):,} texts, with {entities:,} entities. "
        f"Disputed: {sum(meta['disagreement'] > 0 for meta in metas):,}. "
        f"Seen by one person: {sum(len(meta['annotators']) == 1 for meta in metas):,}."
    )
    if max(len(meta["annotators"]) for meta in metas) == 2:
        print(
            "With two people to a text, little shows who is right in a dispute. "
            "Have someone settle them: see --review."
        )


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{100 * rate:.1f}"
