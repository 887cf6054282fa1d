"""The real pynvml, over a stand-in for the library. The three GPUs read as real ones of their kind have."""

import ctypes
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from locked_python import locked_python

from fairstep.doctor import live
from fairstep.hosts.gpus import nvidia_gpus
from fairstep.measure.meters import Meters

pytestmark = [pytest.mark.real, pytest.mark.one_core, pytest.mark.xdist_group("nvml")]
MIB = 2**20
A100 = {"name": "NVIDIA A100-SXM4-80GB", "uuid": "GPU-a", "mig": 1, "sm_mhz": 1275, "top_mhz": 1410, "celsius": 27}
A100 |= {"milliwatts": 67_030, "limit_milliwatts": 500_000, "millijoules": 5000, "reasons": 0, "processes": 0}
A100 |= {"total_bytes": 81_920 * MIB, "used_bytes": 50 * MIB}
T4 = {
    "name": "Tesla T4",
    "uuid": "GPU-t",
    "sm_mhz": 585,
    "memory_mhz": 5000,
    "top_mhz": 1590,
    "celsius": 40,
    "percent": 0,
}
T4 |= {"milliwatts": 26_780, "limit_milliwatts": 70_000, "millijoules": 2**33, "reasons": 0, "processes": 2}
T4 |= {"total_bytes": 15_360 * MIB, "used_bytes": 1032 * MIB}
RTX = {"name": "NVIDIA GeForce RTX 3060", "uuid": "GPU-r", "sm_mhz": 210, "celsius": 42, "reasons": 1, "processes": 0}
SLICE = {"uuid": "MIG-s", "parent": 1}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Once it is loaded, pynvml finds it by its name."""
    import pynvml

    if nvidia_gpus() or pynvml.nvmlLib:
        pytest.skip("the real NVML is loaded")
    built = tmp_path_factory.mktemp("nvml") / "libnvidia-ml.so.1"
    command = [locked_python().with_name("cc"), "-shared", "-fPIC", f"-Wl,-soname,{built.name}", "-o", built]
    subprocess.run([*command, Path(__file__).with_name("nvml_stand_in.c")], check=True)
    return ctypes.CDLL(str(built))


@pytest.fixture
def host(library, tmp_path, monkeypatch):
    def show(*gpus, driver="535.54.03"):
        handles = [{"driver": driver, "count": sum("name" in gpu for gpu in gpus)}, *gpus]
        lines = (f"{handle}.{key} {value}\n" for handle, facts in enumerate(handles) for key, value in facts.items())
        (tmp_path / "state").write_text("".join(lines))

    monkeypatch.setenv("NVML_STAND_IN", str(tmp_path / "state"))
    return show


@pytest.fixture
def meters():
    with closing(Meters(lambda: None)) as meters:
        yield meters


def test_without_a_driver_there_is_no_gpu_and_nothing_is_read(library, meters):
    assert nvidia_gpus() == []
    with meters.using("t"):
        assert meters.read("t", 0).error == "NVML cannot be loaded"
        assert meters.totals_j("t") == {}


def test_each_gpu_is_described_and_a_lost_one_left_out(host):
    host(A100, T4 | {"lost": 1}, RTX)
    a100, rtx = nvidia_gpus()
    assert a100.memory_bytes == 81_920 * MIB
    assert a100.top_clock_mhz == 1410
    assert a100.power_limit_w == 500
    assert a100.mig is True
    assert rtx.name == RTX["name"]
    assert rtx.driver == "535.54.03"
    assert rtx.power_limit_w is None
    assert rtx.mig is False


@pytest.mark.parametrize("order", [(A100, T4, RTX), (T4, RTX, A100)])
def test_the_trials_own_gpu_is_read_whatever_its_number(host, meters, order):
    host(*order)
    with meters.using("t"):  # torch gives the UUID without its prefix.
        now = meters.read("t", 1.5)
        assert meters.totals_j("t") == {"gpu": 2**33 / 1000}
    assert now.clock_mhz == 585
    assert now.memory_clock_mhz == 5000
    assert now.power_w == 26.78
    assert now.temperature_c == 40
    assert now.utilisation == 0
    assert now.memory_used_bytes == 1032 * MIB
    assert now.reasons == []
    assert now.other_processes == 1


def test_frozen_trials_of_our_own_are_not_other_processes(host, meters):
    host(T4)
    with meters.using("t"):
        with meters.using("t"):
            assert meters.read("t", 0).other_processes == 0
        assert meters.read("t", 0).other_processes == 1


def test_what_is_not_supported_is_null_and_not_zero(host, meters):
    host(RTX)
    with meters.using("r"):
        now = meters.read("r", 0)
        assert now.power_w is None
        assert now.utilisation is None
        assert now.memory_used_bytes is None
        assert meters.totals_j("r") == {}
    assert now.clock_mhz == 210
    assert now.reasons == ["idle"]


@pytest.mark.parametrize("uuid", ["s", "a"], ids=["by its own UUID", "by its card's"])
def test_a_mig_slice_has_its_cards_clock_and_none_of_its_energy(host, meters, uuid):
    host(A100, SLICE)
    with meters.using(uuid):
        assert meters.read(uuid, 0).clock_mhz == 1275
        assert meters.read(uuid, 0).mig is True
        assert meters.totals_j(uuid) == {}


def test_a_gpu_that_is_lost_in_mid_run_says_so_and_raises_nothing(host, meters):
    host(T4)
    with meters.using("t"):
        assert meters.read("t", 0).error is None
        host(T4 | {"lost": 1})
        assert meters.read("t", 1).error == "GPU is lost"
        assert meters.read("t", 1).clock_mhz is None
        assert meters.totals_j("t") == {}


@pytest.mark.parametrize(
    ("gpu", "driver", "outcome", "words"),
    [
        (RTX, "570.124.04", "pass", "is free"),
        (RTX | {"reasons": 0x4}, "570.124.04", "pass", "is free"),
        (RTX | {"reasons": 0x48}, "570.124.04", "fail", "hardware slowdown, hardware thermal slowdown"),
        (T4, "535.54.03", "fail", "by 2 other processes"),
        (T4, "515.105.01", "fail", "driver 525 or later"),
        (A100, "535.54.03", "warn", "MIG"),
    ],
)
def test_the_doctor_judges_a_gpu(host, gpu, driver, outcome, words):
    host(gpu, driver=driver)
    judgement = live.gpu(*nvidia_gpus())
    assert judgement.outcome == outcome
    assert words in judgement.evidence
    assert bool(judgement.remedy) == (outcome != "pass")
