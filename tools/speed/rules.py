"""Times what rules and redaction add to tagging, and how the time of a worst-case expression grows with the text.

    python -m tools.speed.rules MODEL_DIR TEXTS [--terms=100000] [--words=2000] [--rounds=5] [--characters=20000]

The first --words words of the file TEXTS are tagged as its sentences, and as long documents. The calls take turns, and
each figure is the median over the rounds of a call's time divided by that of plain tagging in the same round.

The terms are invented names of one to four words. One in ten starts with a word of the texts, and some are phrases of
the texts, so that the matcher has both false starts and matches. The expression takes quadratic time in a matcher that
searches again after each match. Its text has --characters characters, and then four times as many.
"""

import json
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import tfner
from tools.common.command_line import new_parser, run_tool
from tools.common.corpora import first_words
from tools.common.internals import print_table
from tools.common.timing import milliseconds, seconds

_EXPRESSION, _GROWTH = "a*b|a", 4
_DOCUMENT_SENTENCES, _WORDS_PER_MATCH = 100, 50
_SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprstvz" for vowel in "aeiou"]


def invented_terms(count: int, texts: Sequence[str]) -> list[str]:
    """Returns `count` terms that differ in more than their case."""
    generator, words = random.Random(0), [word for text in texts for word in text.split()]
    phrases = (words[first : first + 2] for first in range(0, len(words), _WORDS_PER_MATCH))
    terms = dict.fromkeys(" ".join(phrase).lower() for phrase in phrases if all(map(str.isalpha, phrase)))
    starts = [word.lower() for word in words if word.isalpha()]
    while len(terms) < count:
        name = ["".join(generator.choices(_SYLLABLES, k=3)) for _ in range(generator.randint(1, 3))]
        start = [generator.choice(starts)] if starts and generator.random() < 0.1 else []
        terms[" ".join(start + name)] = None
    return [term.title() for term in terms][:count]


def load_with(model_dir: str, rules: Iterable[dict[str, str]]) -> tuple[tfner.Tagger, float]:
    """Returns the model with these rules, and the seconds that loading took."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rules.jsonl"
        path.write_text("".join(f"{json.dumps(rule)}\n" for rule in rules))
        start = time.perf_counter()
        return tfner.load(model_dir, rules=path), time.perf_counter() - start


def in_turns(calls: Sequence[Callable], texts: list[str], rounds: int) -> list[list[float]]:
    """Returns each call's seconds in each round, after a warm-up. Each round starts with another call."""
    times: list[list[float]] = [[] for _ in calls]
    for number in range(rounds + 1):
        for step in range(len(calls)):
            index = (number + step) % len(calls)
            times[index].append(seconds(calls[index], texts))
    return [of_call[1:] for of_call in times]


def ratio(times: Sequence[float], plain: Sequence[float]) -> str:
    """Formats the median of the rounds' ratios, with their range."""
    ratios = [ours / base for ours, base in zip(times, plain, strict=True)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def time_terms(plain: tfner.Tagger, model_dir: str, sentences: list[str], terms: int, rounds: int) -> None:
    ruled, loading = load_with(model_dir, ({"label": "TERM", "pattern": t} for t in invented_terms(terms, sentences)))
    firsts = range(0, len(sentences), _DOCUMENT_SENTENCES)
    documents = [" ".join(sentences[first : first + _DOCUMENT_SENTENCES]) for first in firsts]
    words, rows = sum(len(text.split()) for text in sentences), []
    for name, texts in (("sentences", sentences), ("documents", documents)):
        base, *others = in_turns([plain.tag, ruled.tag, plain.redact], texts, rounds)
        rows.append([name, f"{words / statistics.median(base):,.0f}", *(ratio(times, base) for times in others)])
    print_table(["texts", "words a second", f"time with {terms:,} terms", "time of redact"], rows, has_total=False)
    matches = sum(entity.label == "TERM" for entities in ruled.tag(sentences) for entity in entities)
    print(f"The terms match {matches:,} times in {words:,} words. The model loaded with them in {loading:.1f} s.")


def time_expression(plain: tfner.Tagger, model_dir: str, characters: int) -> None:
    ruled, _ = load_with(model_dir, [{"label": "WORST", "regex": _EXPRESSION}])
    rows, times = [], []
    for size in (characters, _GROWTH * characters):
        without, with_rule = (milliseconds(lambda t=tagger, n=size: t.tag(["a" * n])) for tagger in (plain, ruled))
        rows.append([f"{size:,}", f"{without:,.1f}", f"{with_rule:,.1f}"])
        times.append(with_rule)
    print_table(["letters a", "ms with no rule", f"ms with {_EXPRESSION}"], rows, has_total=False)
    print(f"The time grew {times[1] / times[0]:.1f} times. Linear growth is {_GROWTH}, and quadratic {_GROWTH**2}.")


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("model_dir")
    parser.add_argument("texts")
    for name, default in (("terms", 100_000), ("words", 2000), ("rounds", 5), ("characters", 20_000)):
        parser.add_argument(f"--{name}", type=int, default=default)
    flags = parser.parse_args(arguments)
    sentences = [record.text for record in first_words(tfner.read(flags.texts), flags.words)]
    plain = tfner.load(flags.model_dir)
    time_terms(plain, flags.model_dir, sentences, flags.terms, flags.rounds)
    time_expression(plain, flags.model_dir, flags.characters)


if __name__ == "__main__":
    run_tool(main)
