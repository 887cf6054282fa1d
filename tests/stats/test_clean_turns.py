import numpy as np
import pytest

from fairstep.stats.busy.clean_turns import Selection
from fairstep.stats.intervals import Series


def with_one_clean_block_in(every):
    places = np.arange(800)
    queued_s = np.where(places % every == 0, 0, 0.008)
    return Series(0.003 + queued_s, np.ones(800), (places // 100).tolist(), [None] * 800, queued_s=queued_s)


def test_a_few_clean_blocks_among_many_do_not_speak_for_the_rest():
    selection = Selection.of(with_one_clean_block_in(16))
    assert selection.kept.all()
    assert selection.own_share < 0.3


def test_a_quarter_of_the_blocks_do():
    selection = Selection.of(with_one_clean_block_in(4))
    assert selection.kept.mean() == pytest.approx(0.25)
    assert selection.own_share == 1
