"""How often a script's own evaluations are taken to come."""

import pytest

from fairstep.analysis.chores import period


@pytest.mark.parametrize(
    ("steps", "seen", "every"),
    [([101, 201, 301], 350, 100), ([2, 102], 150, 100), ([101], 150, 100), ([2], 50, None), ([11], 500, None)],
)
def test_a_rate_is_given_only_where_the_steps_that_were_seen_bear_it_out(steps, seen, every):
    assert period(steps, seen) == every
