"""Feeds records to the tagging graph, and turns its output back into records."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfner.core.process import check_not_forked
from tfner.corpus.records import Entity, Record
from tfner.tagging.base import RedactionOptions, refusal_reason, with_entities, with_text

if TYPE_CHECKING:
    from tfner.models.network import Network
    from tfner.tagging.graph import TaggingGraph
    from tfner.tagging.rule_steps import RuleSteps
    from tfner.text.documents.spans import Entities
    from tfner.text.documents.words import Words

# XLA takes over a second to compile each shape. That pays for many steps of long texts, and for a CRF with many tags.
_LONG_TEXT_WORDS, _MAX_PLAIN_STEPS, _MAX_PLAIN_CRF_TAGS = 500, 10_000, 64


class _Group(NamedTuple):
    """Records that enter the graph together: those with raw `texts`, or those with tokens."""

    indices: list[int]
    texts: np.ndarray | None
    words: "Words"


class Predictions:
    """A model's predictions for some records. Each `decode` runs the network, unless `with_logits` has done so."""

    def __init__(self, network: "Network", graph: "TaggingGraph", records: Sequence[Record]) -> None:
        check_not_forked()
        self._network, self._graph, self._find = network, graph, graph.find
        self._records, self._errors = records, [refusal_reason(record) for record in records]
        accepted = [index for index, error in enumerate(self._errors) if not error]
        self._groups: list[_Group] = []
        if raw := [index for index in accepted if records[index].tokens is None]:
            texts = np.array([records[index].text for index in raw], object)
            self._groups.append(_Group(raw, texts, graph.read_texts(texts)))
        if tokenised := [index for index in accepted if records[index].tokens]:
            tokens, lengths = token_rows([records[index] for index in tokenised])
            self._groups.append(_Group(tokenised, None, graph.read_tokens(tokens, lengths)))

    def passages(self) -> list[list[list[str]]]:
        """Returns the words that the encoder reads, for each passage of each record."""
        passages: list[list[list[str]]] = [[] for _ in self._records]
        for indices, _, words in self._groups:
            rows = np.split(words.values.numpy(), words.lengths.numpy().cumsum())
            for text, row in zip(words.texts.numpy(), rows, strict=False):
                passages[indices[text]].append([word.decode() for word in row])
        return passages

    def with_logits(self, known: Sequence[np.ndarray] | None) -> "Predictions":
        """Replaces the words by their logits: the `known` ones of each record's `passages`, or else the network's."""
        groups, self._groups = self._groups, []
        for indices, texts, words in (group for group in groups if len(group.words.values)):
            if known:
                logits = np.concatenate([known[index] for index in indices])
            else:
                logits = self._graph.logits(words.values, words.lengths)
            self._groups.append(_Group(indices, texts, words._replace(values=logits)))
        self._find = self._graph.find_by_logits
        return self

    def decode(
        self, temperature: float = 1.0, outside_bias: float = 0.0, rules: "RuleSteps | None" = None
    ) -> list[Record]:
        """Returns the records with their entities, or with the reason why they were refused."""
        found: list[list[Entity]] = [[] for _ in self._records]
        labels = rules.labels if rules else self._network.tags.types
        for indices, texts, words in self._groups:
            entities = self._entities(words, np.zeros(len(words.starts), np.float32), temperature, outside_bias)
            entities = rules.apply(texts, words, entities) if rules else entities
            for row, start, end, label, score in zip(*(column.numpy().tolist() for column in entities), strict=True):
                record = self._records[indices[row]]
                if texts is None and record.tokens:
                    start, end = record.tokens[start][0], record.tokens[end - 1][1]
                found[indices[row]].append(Entity(start, end, record.text[start:end], labels[label], score))
        return list(map(with_entities, self._records, found, self._errors))

    def redact(self, temperature: float, bias: float, rules: "RuleSteps", options: RedactionOptions) -> list[Record]:
        """Returns the records, none of which may have tokens, with their redacted texts."""
        redacted = [""] * len(self._records)
        for indices, texts, words in self._groups:
            choices = (np.full(len(indices), value, object) for value in (options.style, ",".join(options.types)))
            extra_biases = rules.extra_biases(words.values, np.float32(temperature), np.float32(bias))
            result = rules.redact(texts, words, self._entities(words, extra_biases, temperature, bias), *choices)
            for index, text in zip(indices, result.texts.numpy(), strict=True):
                redacted[index] = text.decode()
        return list(map(with_text, self._records, redacted, self._errors))

    def _entities(self, words: "Words", extra_biases: np.ndarray, *calibration: float) -> "Entities":
        from tfner.text.documents.spans import concatenate

        numbers = np.array(calibration, np.float32)
        parts = [
            self._find[xla](words, is_wanted, extra_biases, *numbers) for xla, is_wanted in self._plan_calls(words)
        ]
        return parts[0] if len(parts) == 1 else concatenate(parts)

    def _plan_calls(self, words: "Words") -> list[tuple[bool, np.ndarray]]:
        """Returns whether to decode under XLA, and bool[passages] for those to decode so. No text is in both."""
        lengths, texts = words.lengths.numpy(), words.texts.numpy()
        is_large_crf = self._network.options.is_crf and len(self._network.tags) > _MAX_PLAIN_CRF_TAGS
        is_long = lengths > _LONG_TEXT_WORDS
        steps = np.sum(lengths[is_long] / np.maximum(self._graph.batch_words // lengths[is_long], 1))
        if is_large_crf or steps <= _MAX_PLAIN_STEPS:
            return [(is_large_crf, np.ones(len(texts), bool))]
        uses_xla = np.isin(texts, texts[is_long])
        return [(choice, uses_xla == choice) for choice in set(uses_xla.tolist())]


def token_rows(records: Sequence[Record]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the records' own tokens end to end, and how many each record has."""
    tokens = np.array([record.text[start:end] for record in records for start, end in record.tokens or ()], object)
    return tokens, np.array([len(record.tokens or ()) for record in records], np.int32)
