import pytest

from fairstep.hosts.facts import host_facts
from fairstep.measure.variables import bound_cpus


@pytest.fixture
def hybrid(write, tmp_path):
    """Two efficiency cores, numbered first, and three performance cores with two threads each."""
    for cpu, siblings in enumerate(["0", "1", "2-3", "2-3", "4,6", "5,7", "4,6", "5,7"]):
        write(f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list", f"{siblings}\n")
    write("sys/devices/cpu_atom/cpus", "0-1\n")
    write("proc/cpuinfo", "model name\t: Test CPU\nflags\t: fpu avx2 hypervisor\n")
    return tmp_path


def test_one_thread_per_performance_core(hybrid):
    facts = host_facts(hybrid, set(range(8)))
    assert (facts.logical_cpus, facts.physical_cores, facts.default_threads) == (8, 5, 3)
    assert (facts.cpu_model, facts.instruction_sets, facts.virtual) == ("Test CPU", ["avx2"], True)
    bindable = facts.model_copy(update={"can_bind": True})
    assert bound_cpus(bindable, 3) == [2, 4, 5]
    assert bound_cpus(bindable, 6) == [2, 4, 5, 0, 1, 3]


def test_the_affinity_mask_is_respected(hybrid):
    facts = host_facts(hybrid, {3, 4, 6})
    assert (facts.cores, facts.default_threads) == ([[3], [4, 6]], 2)


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/a/b",
            "sys/fs/cgroup/a/cpu.max": "250000 100000",
            "sys/fs/cgroup/a/b/cpu.max": "max 100000",
        },
        {
            "proc/self/cgroup": "3:cpu,cpuacct:/job",
            "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us": "250000",
            "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us": "100000",
        },
    ],
)
def test_a_quota_lowers_the_default(hybrid, write, files):
    for name, text in files.items():
        write(name, text)
    facts = host_facts(hybrid, set(range(8)))
    assert (facts.cpu_quota, facts.default_threads) == (2.5, 2)
