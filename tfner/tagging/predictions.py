"""Feeds records to the tagging graph, and turns its output back into records."""

import itertools
from collections.abc import Callable, Sequence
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
    words: "Words"  # As the rules read them.
    inputs: "Words"  # As the encoder reads them, or with their logits as values.


class Predictions:
    """A model's predictions for some records. Each `decode` runs the network, unless `with_logits` has done so."""

    def __init__(self, network: "Network", graph: "TaggingGraph", records: Sequence[Record]) -> None:
        check_not_forked()
        self._network, self._graph = network, graph
        self._records, self._errors = records, [refusal_reason(record) for record in records]
        accepted = [index for index, error in enumerate(self._errors) if not error]
        self._groups: list[_Group] = []
        if raw := [index for index in accepted if records[index].tokens is None]:
            texts = np.array([records[index].text for index in raw], object)
            words = graph.read_texts(texts)
            self._groups.append(_Group(raw, texts, words, graph.segment(words)))
        if tokenised := [index for index in accepted if records[index].tokens]:
            words = graph.read_tokens(*token_rows([records[index] for index in tokenised]))
            self._groups.append(_Group(tokenised, None, words, words))

    def passages(self) -> list[list[list[str]]]:
        """Returns the words that the encoder reads, for each passage of each record."""
        return self._by_passage(lambda words: [word.decode() for word in words.values.numpy()])

    def breaks(self) -> list[list[list[bool]]]:
        """Returns whether each word of `passages` stands for a break."""
        return self._by_passage(lambda words: words.is_break.numpy().tolist())

    def _by_passage(self, values_of: Callable[["Words"], list]) -> list[list[list]]:
        passages: list[list[list]] = [[] for _ in self._records]
        for indices, _, _, words in self._groups:
            values, edges = values_of(words), itertools.pairwise([0, *words.lengths.numpy().cumsum()])
            for text, (start, end) in zip(words.texts.numpy(), edges, strict=True):
                passages[indices[text]].append(values[start:end])
        return passages

    def unread_counts(self) -> list[int]:
        """Returns how many of each record's words are in a script that the model cannot read."""
        counts = np.zeros(len(self._records), int)
        for indices, _, words, _ in self._groups if self._graph.unread.scripts else ():
            if not b"".join(words.values.numpy()).isascii():  # This spares most English sentences a call.
                counts[indices] = self._graph.unread.count(words, len(indices))
        return counts.tolist()

    def with_logits(self, known: Sequence[np.ndarray] | None) -> "Predictions":
        """Replaces the words by their logits: the `known` ones of each record's `passages`, or else the network's."""
        groups, self._groups = self._groups, []
        for group in (group for group in groups if len(group.inputs.values)):
            if known:
                logits = np.concatenate([known[index] for index in group.indices])
            else:
                logits = self._graph.logits(group.inputs.values, group.inputs.lengths)
            self._groups.append(group._replace(inputs=group.inputs._replace(values=logits)))
        return self

    def decode(
        self, temperature: float = 1.0, outside_bias: float = 0.0, rules: "RuleSteps | None" = None
    ) -> list[Record]:
        """Returns the records with their entities, or with the reason why they were refused."""
        found: list[list[Entity]] = [[] for _ in self._records]
        labels = rules.labels if rules else self._network.tags.types
        for group in self._groups:
            indices, texts, words, _ = group
            entities = self._entities(
                group, lambda values: np.zeros(len(values), np.float32), temperature, outside_bias
            )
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

        def extra_biases(values: np.ndarray) -> np.ndarray:
            return rules.extra_biases(values, np.float32(temperature), np.float32(bias))

        for group in self._groups:
            indices, texts, words, _ = group
            styles, types = (np.full(len(indices), value, object) for value in (options.style, ",".join(options.types)))
            entities, types = self._graph.unread.hide(
                words, self._entities(group, extra_biases, temperature, bias), types
            )
            result = rules.redact(texts, words, entities, styles, types)
            for index, text in zip(indices, result.texts.numpy(), strict=True):
                redacted[index] = text.decode()
        return list(map(with_text, self._records, redacted, self._errors))

    def _entities(self, group: _Group, extra_biases: Callable, *calibration: float) -> "Entities":
        """Returns the model's own entities. `extra_biases` maps the words' values to what is added for O."""
        from tfner.text.documents.spans import concatenate

        numbers = np.array(calibration, np.float32)

        def find(words: "Words") -> "Entities":
            functions = self._graph.find_by_logits if words.values.ndim == 2 else self._graph.find
            biases = extra_biases(words.values)
            parts = [functions[xla](words, is_wanted, biases, *numbers) for xla, is_wanted in self._plan_calls(words)]
            return parts[0] if len(parts) == 1 else concatenate(parts).sorted()

        entities = find(group.inputs)
        return entities if group.texts is None else self._graph.look_again(group.texts, group.words, entities, find)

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
