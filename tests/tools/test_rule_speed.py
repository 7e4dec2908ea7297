"""The terms and the turns of the tool that times rules."""

from tools.speed.rules import in_turns, invented_terms


def test_the_terms_are_distinct_and_have_both_matches_and_false_starts():
    terms = [term.lower() for term in invented_terms(500, ["Mira visits Oslo"])]
    assert len(set(terms)) == 500 and "mira visits" in terms
    assert 20 < sum(term.split()[0] in ("mira", "visits", "oslo") for term in terms) < 100


def test_the_calls_take_turns_and_the_warm_up_is_left_out():
    order = []
    times = in_turns([lambda _, name=name: order.append(name) for name in "abc"], [], rounds=2)
    assert "".join(order) == "abcbcacab" and list(map(len, times)) == [2, 2, 2]
