import pytest

from fairstep.hosts.cgroups import room_bytes
from fairstep.hosts.facts import host_facts
from fairstep.hosts.gpus import driver_folder
from fairstep.measure.workers.variables import bound_cpus, device_variables
from fairstep.records.model import Arm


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
    assert facts.logical_cpus == 8
    assert facts.physical_cores == 5
    assert facts.default_threads == 3
    assert facts.cpu_model == "Test CPU"
    assert facts.instruction_sets == ["avx2"]
    assert facts.virtual is True
    bindable = facts.model_copy(update={"can_bind": True})
    assert bound_cpus(bindable, 3) == [2, 4, 5]
    assert bound_cpus(bindable, 6) == [2, 4, 5, 0, 1, 3]
    assert bound_cpus(bindable, facts.threads_for(Arm(name="a", env="e", threads="smt")), smt=True) == [
        2,
        4,
        5,
        3,
        6,
        7,
    ]


def test_the_affinity_mask_is_respected(hybrid):
    facts = host_facts(hybrid, {3, 4, 6})
    assert facts.cores == [[3], [4, 6]]
    assert facts.default_threads == 2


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
    assert facts.cpu_quota == 2.5
    assert facts.default_threads == 2


def test_each_last_level_cache_counts_once(hybrid, write):
    for cpu in range(8):
        for index, (level, sharers, size) in enumerate([(2, cpu, "512K"), (3, "0-3" if cpu < 4 else "4-7", "8192K")]):
            for name, value in {"level": level, "shared_cpu_list": sharers, "size": size}.items():
                write(f"sys/devices/system/cpu/cpu{cpu}/cache/index{index}/{name}", f"{value}\n")
    assert [host_facts(hybrid, cpus).cache_bytes for cpus in (set(range(8)), {4, 5})] == [2**24, 2**23]


@pytest.mark.parametrize(
    ("group", "folder", "files"),
    [
        ("0::/a/b", "a", {"max": 9000, "current": 8500, "stat": "anon 7000\ninactive_file 300\nactive_file 200"}),
        ("4:memory:/a", "memory/a", {"limit_in_bytes": 9000, "usage_in_bytes": 8500, "stat": "total_active_file 500"}),
    ],
)
def test_a_memory_limit_lowers_the_room_and_its_page_cache_does_not(write, tmp_path, group, folder, files):
    write("proc/self/cgroup", group)
    for name, value in files.items():
        write(f"sys/fs/cgroup/{folder}/memory.{name}", f"{value}\n")
    assert room_bytes(tmp_path) == 900


def test_a_gpu_arm_gets_the_real_driver_and_the_schedulers_choice(write, monkeypatch):
    stub, real = (write(f"{folder}/libcuda.so.1", "").parent for folder in ("stubs", "nvidia"))
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{stub}:/nowhere:{real}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    variables = device_variables("cuda:0", driver_folder())
    assert variables["LD_LIBRARY_PATH"] == str(real)
    assert variables["CUDA_VISIBLE_DEVICES"] == "3"
    assert device_variables("cpu", driver_folder()) == {"CUDA_VISIBLE_DEVICES": ""}
