import math

import pytest

from suchlike import neighbors
from suchlike.core.errors import InputError
from suchlike.measures import MeasureConfig
from suchlike.measures.formula import Scope


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2*3 - 4/8", 6.5),
        ("8 - 2 - 1", 5),
        ("-2^2", -4),
        ("2**3^2", 512),
        ("2^-1 + .5e1", 5.5),
        ("log2(8) + log10(100) + log(exp(1))", 6),
        ("if(1 >= 2, 0/0, 7) + (1 <= 1) + sign(-3)", 7),
        ("max(1, min(5, 3)) * cos(pi) + xlnx(0)", -3),
        ("1/0", math.inf),
    ],
)
def test_arithmetic(text, value):
    assert Scope({}).read(text) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "position", "problem"),
    [
        ("a/(a+b", 7, "expected '\\)'"),
        ("a/(a+e)", 6, "no value is named 'e'"),
        ("a b", 3, "an operator"),
        ("2a", 2, "an operator"),
        ("a +* b", 4, "found '\\*'"),
        ("sqr(a)", 1, "Did you mean 'sqrt'"),
        ("min(a)", 1, "takes 2"),
        ("a.real", 2, "found '.'"),
        ("__import__('os')", 1, "no function"),
        ("a×b", 2, "found '×'"),
        ("", 1, "found the end"),
        ("(" * 100 + "a" + ")" * 100, 41, "nests"),
    ],
)
def test_a_fault_is_named_with_its_position(text, position, problem):
    with pytest.raises(InputError, match=f"position {position}: .*{problem}"):
        MeasureConfig(text)


def test_the_longest_formula_works_and_a_longer_one_is_refused():
    assert neighbors([[1], [1]], 1, "+".join("a" * 250))[0, 1] == 250
    with pytest.raises(InputError, match="500 characters"):
        MeasureConfig("+".join("a" * 251))
