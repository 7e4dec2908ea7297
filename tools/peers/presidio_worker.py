"""The worker for `tools.accuracy.redaction`: Presidio's analyzer, with its default recognizers and spaCy model.

It differs from the defaults in two ways. It reports organisations too, and it checks e-mail domains against the list
that tldextract ships with, so that it needs no network. Presidio has no telemetry.
"""

import functools
import sys

import spacy
import tldextract
from presidio_analyzer import AnalyzerEngine
from presidio_analyzer.nlp_engine import NlpEngineProvider

from tools.peers.launch import serve

_MODEL = "en_core_web_lg"


@functools.cache
def _analyzer() -> AnalyzerEngine:
    if not spacy.util.is_package(_MODEL):  # Presidio would download it without asking.
        sys.exit(f"Presidio needs spaCy's model {_MODEL}. Run `{sys.executable} -m spacy download {_MODEL}`.")
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    provider = NlpEngineProvider()
    provider.nlp_configuration["ner_model_configuration"]["labels_to_ignore"].remove("ORGANIZATION")
    return AnalyzerEngine(nlp_engine=provider.create_engine())


def analyze(texts: list[str]) -> list[list[tuple[int, int, str, float]]]:
    """Returns the start, end, type and score of every finding in each text, with no threshold."""
    return [[(r.start, r.end, r.entity_type, r.score) for r in _analyzer().analyze(text, "en")] for text in texts]


if __name__ == "__main__":
    serve(analyze)
