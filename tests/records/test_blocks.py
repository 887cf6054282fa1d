import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fairstep.records.blocks import Blocks, Column
from fairstep.records.model import Block, GpuReading, Opened, Usage
from fairstep.records.trial import Trial

FULL = Block(
    phase="timed",
    t_s=1.000001,
    threads=300,
    helpers=2,
    step_ns=[5, 2**40],
    parts_ns={"data": [1, 2]},
    loss=[0.1, None],
    items=[32, 7.5],
    paths={"graph": 1, "eager": 1},
    energy_j={"cpu": 0.3},
    gpu=[GpuReading(t_s=1, clock_mhz=1400)],
    usage=Usage(steps=3, seconds=0.1, page_faults=70000, system_s=0.01, updates=2, shapes="32×8"),
    waited_s=0.2,
    queued_s=0.01,
    main_queued_s=0.004,
    stolen_s=0.1,
)
BARE = Block(phase="settle", t_s=0, threads=1, step_ns=[250], loss=None, items=[1])
UNCOUNTED = BARE.model_copy(update={"usage": Usage(steps=1, seconds=1, page_faults=0, system_s=0)})


def dumped(blocks):
    return [block.model_dump() for block in blocks]


def test_the_sample_block_sets_every_field_so_that_none_can_be_lost_unseen():
    assert FULL.model_fields_set | {"event"} == set(Block.model_fields)
    assert FULL.usage.model_fields_set == set(Usage.model_fields)


@given(st.lists(st.sampled_from([FULL, BARE, UNCOUNTED]), max_size=6), st.slices(6))
def test_packed_blocks_read_as_the_list_did(blocks, some):
    packed = Blocks.pack(blocks)
    assert dumped(packed) == dumped(blocks)
    assert dumped(packed[some]) == dumped(blocks[some])
    assert dumped(packed.of("settle")) == dumped(block for block in blocks if block.phase == "settle")
    assert packed.sums(packed.step_ns).tolist() == [sum(block.step_ns) for block in blocks]


@given(st.lists(st.floats(width=32) | st.floats()))
def test_a_column_keeps_every_number_exactly(values):
    assert np.array_equal(Column(values)[:], values, equal_nan=True)


def test_small_numbers_do_not_overflow_in_a_sum():
    assert np.cumsum(Column([200, 250], whole=True)[:] * 2).tolist() == [400, 900]


def test_a_running_trial_shows_each_block_as_it_is_added():
    trial = Trial(Opened(arm="a", round=1, t_s=0, cpus=None, started_alone=True))
    seen = [(trial.add(block), trial.step_ns(), trial.losses())[1:] for block in (BARE, FULL)]
    assert seen == [([250], []), ([250, 5, 2**40], [0.1, None])]
