from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridopt import Choice, InputError, Integer, Real
from hybridopt.space import Space

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=50)
EVEN = np.linspace(-1, 1, 1201)[:-1] + 1 / 1200  # the middles of 1200 equal cells


def test_reals_decode_linearly_or_by_their_logarithm():
    ends_and_middle = np.array([-1.0, 0, 1])
    assert Real(2, 10).decode(ends_and_middle).tolist() == [2, 6, 10]
    assert Real(1e-4, 1, log=True).decode(ends_and_middle) == pytest.approx([1e-4, 1e-2, 1])


def test_every_integer_and_choice_gets_an_equal_share():
    assert Counter(Integer(-1, 2).decode(EVEN).tolist()) == {-1: 300, 0: 300, 1: 300, 2: 300}
    assert Counter(Choice(["a", (1, 2), None]).decode(EVEN)) == {"a": 400, (1, 2): 400, None: 400}


@seeded
@given(st.integers(1, 10**6), st.integers(1, 10**6), st.booleans(), st.data())
def test_an_integer_survives_the_round_trip_and_the_ends_are_its_bounds(low, width, log, data):
    variable = Integer(low, low + width, log)
    value = data.draw(st.integers(low, low + width))
    assert variable.decode(np.array([-1, variable.encode(value), 1])).tolist() == [low, value, low + width]


@seeded
@given(st.floats(1e-9, 1e9), st.floats(1.01, 1e6), st.booleans(), st.floats(-1, 1))
def test_a_real_stays_in_its_bounds_and_encodes_back(low, ratio, log, coordinate):
    variable = Real(low, low * ratio, log)
    (value,) = variable.decode(np.array([coordinate]))
    assert low <= value <= low * ratio
    assert variable.encode(value) == pytest.approx(coordinate, abs=1e-9)


def test_fixed_variables_take_no_coordinate():
    space = Space(
        {"a": (2, 2), "b": Integer(1, 3), "c": Choice(["x"]), "d": (0, 8), "e": Real(0.1, 0.1, True)}
    )
    assert (space.lower.tolist(), space.upper.tolist()) == ([-1, 0], [1, 8])
    assert (space.kinds, space.levels) == (("integer", "real"), (3, 0))
    assert space.records(np.array([[1.0, 5]])) == [{"a": 2, "b": 3, "c": "x", "d": 5, "e": 0.1}]


def test_encoding_clips_values_and_centres_missing_ones():
    space = Space({"a": Real(0, 10), "b": (2, 4), "c": Choice(["x", "y"])})
    assert space.encode({"a": 99, "c": "x"}).tolist() == [1, 3, -0.5]


@pytest.mark.parametrize(
    ("bound", "message"),
    [
        ((2, 1), "reversed"),
        (Integer(5, 1), "reversed"),
        ((0, np.inf), "finite"),
        ((np.nan, 1), "finite"),
        (Real(0, 1, log=True), "above 0"),
        (Integer(0.5, 2), "whole numbers"),
        (Choice([]), "list of options"),
        (Choice("abc"), "list of options"),
        (3, r"must be \(low, high\)"),
        ((1, 2, 3), r"must be \(low, high\)"),
    ],
)
def test_a_bad_bound_is_refused_by_name(bound, message):
    with pytest.raises(InputError, match=f"speed.*{message}"):
        Space({"speed": bound})
