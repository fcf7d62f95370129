import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.bisection import simulate, wrongcode
from dashboard.domain.bisection import (
    BothEndsBad,
    Evidence,
    Found,
    Mark,
    NotReproduced,
    Probe,
    Purpose,
    Search,
    as_confidence,
    next_step,
)


def search(history, marks=None, **options):
    """`history` has a letter for each build: good, bad, flaky or skip. Gives the outcome and the probes."""
    chance, probes = random.Random(0), []
    evidence = {index: Evidence(mark=mark) for index, mark in (marks or {}).items()}
    while isinstance(step := next_step(Search(len(history), evidence, **options)), Probe):
        probes.append(step)
        assert len(probes) < 400
        letter = history[step.index]
        runs = step.runs * (letter != "s")
        bad = sum(chance.random() < {"b": 1, "f": 0.25}.get(letter, 0) for _ in range(runs))
        evidence[step.index] = evidence.get(step.index, Evidence()).plus(
            step.purpose, runs, bad, letter == "s"
        )
    return step, probes


@pytest.mark.parametrize(
    ("history", "good", "bad"),
    [
        ("gb", 0, 1),
        ("ggggbbb", 3, 4),
        ("ggggffffff", 3, 4),
        ("gsssggbb", 5, 6),
        ("ggsssbbb", 1, 5),
        ("ggbbbbs", 1, 2),
        ("ssggbb", 3, 4),
        ("ssbbbb", -1, 2),
    ],
)
def test_named_histories(history, good, bad):
    found, _ = search(history)
    assert (found.good, found.bad) == (good, bad)
    assert found.confidence >= 0.99


def test_both_ends_are_checked():
    assert search("bbbb")[0] == BothEndsBad()
    assert search("gggg")[0].confidence > 0.99
    assert search("ggss")[0] == NotReproduced(0)
    assert search("ssss")[0] == NotReproduced(0)


@given(
    st.integers(1, 150),
    st.integers(1, 150),
    st.sets(st.integers(1, 298), max_size=60),
    st.booleans(),
)
def test_the_change_is_always_inside_the_answer(goods, bads, skips, has_good_end):
    history = [
        "s" if at in skips and at < goods + bads - 1 else x
        for at, x in enumerate("g" * goods + "b" * bads)
    ]
    found, _ = search(history, has_good_end=has_good_end)
    assert found.good < goods <= found.bad
    assert found.bad - found.good > 1 or found.bad == goods


@given(st.integers(1, 127))
def test_128_builds_take_at_most_9_with_the_ends(culprit):
    _, probes = search("g" * culprit + "b" * (128 - culprit), has_good_end=False)
    assert len({probe.index for probe in probes}) <= 9


def test_with_no_good_end_it_steps_back_in_growing_strides():
    found, probes = search("g" * 3000 + "b" * 2000, has_good_end=False)
    assert list(dict.fromkeys(4999 - probe.index for probe in probes))[:4] == [0, 128, 512, 2048]
    assert found.bad == 3000


def test_a_built_commit_near_the_middle_beats_the_exact_middle():
    _, probes = search("g" * 70 + "b" * 30, built={41})
    assert [probe.index for probe in probes][2] == 41


def test_releases_steer_the_search_and_a_backport_does_not_mislead_it():
    history = "g" * 700 + "b" * 324
    _, steered = search(history, likely=(690, 710))
    assert len({probe.index for probe in steered}) <= 7
    assert search(history, likely=(800, 900))[0].bad == 700


def test_the_answer_is_confirmed_on_both_sides():
    _, probes = search("gggbbb")
    assert [(p.index, p.purpose) for p in probes[-2:]] == [
        (2, Purpose.CONFIRM),
        (3, Purpose.CONFIRM),
    ]


def test_a_persons_mark_overrides_the_runs():
    found, _ = search("gggbbb", {2: Mark.SKIP})
    assert found == Found(1, 3, found.confidence)


def test_confidence_is_never_rounded_up():
    assert as_confidence(0.99996) == "99.9%"


def test_under_one_in_a_hundred_simulated_histories_get_a_wrong_answer():
    counts = sum(simulate(wrongcode, 1000).values(), Counter())
    assert counts["wrong"] < 10
    assert counts["right"] > 900
