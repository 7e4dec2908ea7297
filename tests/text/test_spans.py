import random

import numpy as np
import tensorflow as tf

from tfner.text.reading.spans import Entities, first_overlaps, union, without_overlaps


def random_spans(seed):
    """Triples of text, start and end. Some texts are crowded, and some have nothing."""
    pick = random.Random(seed).randrange
    return [(pick(30) ** 2 // 30, start := pick(40), start + 1 + pick(6)) for _ in range(300)]


def as_entities(spans):
    columns = np.array(spans, np.int32).reshape(-1, 3).T
    return Entities(*map(tf.constant, columns), tf.range(len(spans)), tf.ones(len(spans)))


def as_rows(entities):
    return list(zip(*(column.numpy().tolist() for column in entities[:4]), strict=True))


def overlap(first, second):
    return first[0] == second[0] and first[1] < second[2] and second[1] < first[2]


def test_overlaps_go_to_the_earlier_then_the_longer_then_the_first():
    spans, kept = random_spans(0), []
    for index, span in sorted(enumerate(spans), key=lambda item: (*item[1][:2], -item[1][2])):
        if not any(overlap(span, other) for other in kept):
            kept.append((*span, index))
    disjoint = without_overlaps(as_entities(spans))
    assert as_rows(disjoint) == kept
    others = random_spans(1)
    expected = [next((index for index, span in enumerate(kept) if overlap(span, other)), -1) for other in others]
    assert first_overlaps(as_entities(others), disjoint).numpy().tolist() == expected


def test_a_union_covers_the_same_characters_and_takes_the_longest_part_as_its_type():
    spans = random_spans(2)
    merged = as_rows(union(as_entities(spans)))
    covered = [{(span[0], at) for span in rows for at in range(span[1], span[2])} for rows in (spans, merged)]
    assert covered[0] == covered[1] and merged == sorted(merged)
    for span in merged:
        assert [other for other in merged if overlap(span, other)] == [span]
        parts = [index for index, part in enumerate(spans) if overlap(span, part)]
        assert span[3] == max(parts, key=lambda index: spans[index][2] - spans[index][1])


def test_no_entities():
    assert as_rows(union(as_entities([]))) == as_rows(without_overlaps(as_entities([]))) == []
