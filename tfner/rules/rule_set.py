"""A model's rules, as it saves and runs them. Its terms are hashed, because a list of customers is personal data."""

import base64
import dataclasses
import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tfner.core.messages import counted, log
from tfner.corpus.words import pattern_for_rules
from tfner.rules.builtin_patterns import BUILTINS, Pattern
from tfner.rules.definitions import Rule, canonical_expression, checked_rule

if TYPE_CHECKING:
    import tensorflow as tf

    from tfner.text.reading.phrases import Phrases
    from tfner.text.reading.spans import Entities

_TERM = np.dtype([("key", "<i8"), ("label", "<i4")])
_TERMS_AT_ONCE = 100_000


@dataclasses.dataclass(frozen=True, eq=False)
class RuleSet:
    labels: tuple[str, ...] = ()
    patterns: tuple[Rule, ...] = ()  # The expressions and the built-in patterns.
    terms: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, _TERM))  # Sorted by key.
    term_sizes: tuple[int, ...] = ()  # The numbers of words that terms have.
    salt: str = ""  # Differs between lists, so that no table of hashes serves for two of them.
    # Up to format 4, a term's hash kept its kind of dash and its Turkish i. A hash cannot be converted.
    has_strict_terms: bool = False

    def __bool__(self) -> bool:
        return bool(self.labels)

    def plus(self, rules: Sequence[Rule], word_pattern: str) -> "RuleSet":
        """Returns these rules and some more. Of two terms that are the same, the later set's wins."""
        labels = tuple(dict.fromkeys([*self.labels, *(rule.label for rule in rules)]))
        patterns = tuple(dict.fromkeys([*(rule for rule in rules if rule.kind != "pattern"), *self.patterns]))
        if not (terms := [rule for rule in rules if rule.kind == "pattern"]):
            return dataclasses.replace(self, labels=labels, patterns=patterns)
        texts = [rule.value for rule in terms]
        numbers = {label: index for index, label in enumerate(labels)}
        salt = self.salt or hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]
        new = np.zeros(len(terms), _TERM)
        sizes = set(self.term_sizes)
        new["label"] = [numbers[rule.label] for rule in terms]
        for first in range(0, len(texts), _TERMS_AT_ONCE):
            part = slice(first, first + _TERMS_AT_ONCE)
            new["key"][part], counts = _hash_terms(texts[part], salt, word_pattern)
            sizes.update(counts.tolist())
        _, firsts, groups = np.unique(new["key"], return_index=True, return_inverse=True)
        if conflicts := np.sum(new["label"] != new["label"][firsts][groups]):
            log.warning(f"--rules lists {counted(conflicts, 'term')} again under another label. The first one holds.")
        both = np.concatenate([new, self.terms])
        both = both[np.unique(both["key"], return_index=True)[1]]
        return RuleSet(labels, patterns, both, tuple(sorted(sizes)), salt, self.has_strict_terms)

    def find(self, texts: "tf.Tensor", phrases: "Phrases", labels: Sequence[str]) -> "Entities":
        """Returns all matches, which may overlap. Their types index `labels`. There must be at least one rule."""
        import tensorflow as tf

        from tfner.rules.expressions import find_matches
        from tfner.text.reading.spans import concatenate

        found = []
        if len(self.terms):
            types = np.array([labels.index(label) for label in self.labels], np.int32)[self.terms["label"]]
            keys, key_types, sizes = map(tf.constant, (self.terms["key"], types, self.term_sizes))
            spellings = [phrases, phrases.respelled(_strict_forms)] if self.has_strict_terms else [phrases]
            found += [each.find(keys, key_types, sizes, tf.fill(tf.shape(texts), self.salt)) for each in spellings]
        if self.patterns:
            patterns = [
                BUILTINS[value] if kind == "builtin" else Pattern("", (canonical_expression(value),))
                for _, kind, value in self.patterns
            ]
            found.append(find_matches(texts, patterns, [labels.index(rule.label) for rule in self.patterns]))
        return concatenate(found)

    def to_json(self) -> dict[str, Any]:
        patterns = [{"label": label, kind: value} for label, kind, value in self.patterns]
        table = base64.b64encode(self.terms.tobytes()).decode()
        terms = {"salt": self.salt, "sizes": self.term_sizes, "table": table, "strict": self.has_strict_terms}
        return {"labels": self.labels, "patterns": patterns, "terms": terms} if self else {}

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "RuleSet":
        """Undoes `to_json`. Raises `ValueError`, `LookupError` or `TypeError` if the parts do not fit together."""
        if not value:
            return cls()
        labels = tuple(map(str, value["labels"]))
        saved = value["terms"]
        patterns = tuple(checked_rule(rule, "its rules") for rule in value["patterns"])
        terms = np.frombuffer(base64.b64decode(saved["table"]), _TERM)
        sizes = tuple(map(int, saved["sizes"]))
        numbers = [*np.unique(terms["label"]), *(labels.index(rule.label) for rule in patterns)]
        if not numbers or min(numbers) < 0 or max(numbers) >= len(labels) or min(sizes, default=1) < 1:
            raise ValueError("its rules do not fit their labels")
        return cls(labels, patterns, terms, sizes, str(saved["salt"]), bool(saved.get("strict", len(terms))))


def _strict_forms(words: "tf.Tensor") -> "tf.Tensor":
    import tensorflow as tf

    from tfner.text.unicode import case_fold

    return tf.strings.regex_replace(case_fold(words), "’", "'")


def _hash_terms(terms: Sequence[str], salt: str, word_pattern: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns each term's key and number of words, from the same ops that read a text."""
    from tfner.text.reading.phrases import Phrases, phrase_keys
    from tfner.text.reading.words import text_reader

    phrases = Phrases.of(text_reader(pattern_for_rules(word_pattern))(np.array(terms, object), np.False_))
    sizes = np.bincount(phrases.texts, minlength=len(terms)).astype(np.int32)
    return phrase_keys(phrases.spelled(sizes.cumsum(dtype=np.int32) - sizes, sizes), salt).numpy(), sizes
