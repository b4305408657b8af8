"""Presidio's people, places and organisations in a JSON list of texts.

`benchmarks.redaction` runs it in an environment of its own, and reads the spans and the
CPU seconds that it prints.
"""

import json
import sys
import time

from presidio_analyzer import AnalyzerEngine, BatchAnalyzerEngine
from presidio_analyzer.nlp_engine import NlpEngineProvider

ENTITIES = ["PERSON", "LOCATION", "ORGANIZATION"]


def main():
    texts, engine = json.load(sys.stdin), NlpEngineProvider().create_engine()
    # Its default settings, but for this one, which leaves out organisations.
    settings = engine.ner_model_configuration
    settings.labels_to_ignore = set(settings.labels_to_ignore) - set(ENTITIES)
    batches = BatchAnalyzerEngine(AnalyzerEngine(nlp_engine=engine))

    def found(texts):
        results = batches.analyze_iterator(
            texts, "en", batch_size=32, entities=ENTITIES
        )
        return [[(each.start, each.end) for each in spans] for spans in results]

    assert len(found(["Ann Reed of Microsoft flew to Paris."])[0]) == len(ENTITIES)
    started = time.process_time()
    spans = found(texts)
    json.dump([spans, time.process_time() - started], sys.stdout)


if __name__ == "__main__":
    main()
