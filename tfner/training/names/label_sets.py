"""What pre-training with names knows about the types of one corpus. It needs no TensorFlow.

A mention may have several names, from the most specific to the broadest. Its label is then these names, joined by
`BROADER`.
"""

import collections
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence

from tfner.corpus.records import Entity
from tfner.training.examples import Example

BROADER = "\n"
_MAX_CLOSED_NAMES = 100
_MAX_STEPS = 10  # From a mention's own names to broader ones.
_VALUES = 6  # The most example values that are kept of a name,
_MIN_VALUES = 3  # and the fewest. With fewer, an example would usually be the very mention that is to be found.
_MAX_VALUE_WORDS = 6


def with_broader(entity: Entity) -> str:
    """Returns the label that holds both of a mention's names."""
    return BROADER.join(filter(None, (entity.label, entity.broader)))


def broaden(counts: Mapping[str, int]) -> dict[str, list[str]]:
    """Returns each label's names, continued by the broader name that the corpus most often gives the last one.

    >>> broaden({"poet\\nwriter": 1, "writer\\nperson": 5, "writer\\njob": 1})["poet\\nwriter"]
    ['poet', 'writer', 'person']
    """
    chains = {label: list(dict.fromkeys(label.split(BROADER))) for label in sorted(counts)}
    above = _names_above((chain, counts[label]) for label, chain in chains.items())
    for chain in chains.values():
        for _ in range(_MAX_STEPS):
            if chain[-1] in above and (name := above[chain[-1]].most_common(1)[0][0]) not in chain:
                chain.append(name)
    return chains


class LabelSet:
    """The names of a corpus's types.

    Attributes:
        chains: Each label's names, from the most specific to the broadest.
        above: The broader names that the corpus gives a name anywhere.
        names: All names, sorted. `weights` are their cumulative weights in a draw, which favours the common ones.
        is_open: Whether the corpus names its types freely, so that names which a mention lacks may fit it too.
        wordings: The ways to write each name.
        values: A few mentions of each name that has enough.
    """

    def __init__(
        self,
        counts: Mapping[str, int],
        chains: Mapping[str, Sequence[str]],
        wordings_of: Callable[[str], Sequence[str]],
        examples: Iterable[Example],
    ) -> None:
        self.chains = chains
        self.above = _names_above((chains[label], count) for label, count in counts.items())
        totals = collections.Counter[str]()
        for label, count in counts.items():
            totals.update(dict.fromkeys(chains[label], count))
        self.names = sorted(totals)
        self.weights = list(itertools.accumulate(totals[name] ** 0.75 for name in self.names))
        self.is_open = len(self.names) > _MAX_CLOSED_NAMES
        self.wordings = {name: wordings_of(name) for name in self.names}
        found: dict[str, list[str]] = collections.defaultdict(list)
        for words, spans, _ in examples:
            for start, end, label in spans:
                value = " ".join(words[start:end]).lower()
                for name in chains.get(label, ()) if end - start <= _MAX_VALUE_WORDS else ():
                    if len(found[name]) < _VALUES and value not in found[name]:
                        found[name].append(value)
        self.values = {name: values for name, values in found.items() if len(values) >= _MIN_VALUES}

    def texts(self) -> set[str]:
        """Returns every text that a task may need the vector of."""
        return set().union(*self.wordings.values(), *self.values.values())


def _names_above(chains: Iterable[tuple[Sequence[str], int]]) -> dict[str, collections.Counter[str]]:
    """Counts the names that directly follow each name, given some chains with their counts."""
    above: dict[str, collections.Counter[str]] = {}
    for chain, count in chains:
        for name, broader in itertools.pairwise(chain):
            above.setdefault(name, collections.Counter())[broader] += count
    return above
