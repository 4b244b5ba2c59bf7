"""A slip in a check must not pass in silence."""

import pytest

from support import run


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ("--expect 9 --expect 2", "--expect takes one value, but got 9, 2; only 2 is used"),
        ("-q --rank=4 --rank 0", "--rank takes one value, but got 4, 0; only 0 is used"),
        ("-j2 --jobs 1", "--jobs takes one value, but got 2, 1; only 1 is used"),
    ],
)
def test_a_dropped_option_warns(options, warning):
    result = run(f"count --op Conv2D {options} 2.10.0/lenet_train")
    assert (result.status, result.out) == (0, "2\n")
    assert f"warning: {warning}" in result.err


@pytest.mark.parametrize(
    "words", ["--op Conv2D --op ReLU", "--nodes --min 1 --min=1", "--scope --min --nodes --min 0", "--min 0 -- --min=1"]
)
def test_an_option_that_loses_nothing_is_quiet(words):
    result = run(f"count {words} 2.10.0/lenet_train")
    assert result.status == 0
    assert "takes one value" not in result.err
