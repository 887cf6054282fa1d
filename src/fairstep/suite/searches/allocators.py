"""The memory allocators that an arm can choose, and how each is switched on.

All are told to keep the memory that a step frees. By default they give it back after a delay, and that delay would run
on while a trial is frozen.
"""

from typing import NamedTuple


class Allocator(NamedTuple):
    variables: dict[str, str]
    library: str | None = None
    """The file that LD_PRELOAD names."""
    package: str | None = None
    """The one on conda-forge that has it."""


ALLOCATORS = {
    "system": Allocator({}),
    "glibc-keep": Allocator({"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000"}),
    "jemalloc": Allocator({"MALLOC_CONF": "dirty_decay_ms:-1,muzzy_decay_ms:-1"}, "libjemalloc.so", "libjemalloc"),
    "tcmalloc": Allocator({"TCMALLOC_RELEASE_RATE": "0"}, "libtcmalloc_minimal.so", "gperftools"),
    "mimalloc": Allocator({"MIMALLOC_PURGE_DELAY": "-1"}, "libmimalloc.so", "mimalloc"),
}
