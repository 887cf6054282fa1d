import json
import subprocess
import sys
import tarfile

import pytest
from conftest import ROOT

from fairstep.doctor import live
from fairstep.doctor.hardware import hardware_checks
from fairstep.hosts.facts import host_facts, mac_facts
from fairstep.hosts.sensors import PackageEnergy, Sensors
from fairstep.measure.workers.variables import bound_cpus

COUNTS = ("packages", "physical_cores", "logical_cpus", "allowed_cpus", "numa_nodes", "default_threads")
CPU = "sys/devices/system/cpu/cpu0"
M2_PRO = {"hw.physicalcpu": "12", "hw.logicalcpu": "12", "hw.perflevel0.physicalcpu": "8", "hw.machine": "arm64"}
M2_PRO |= {"machdep.cpu.brand_string": "Apple M2 Pro", "hw.optional.arm.FEAT_BF16": "1", "hw.memsize": str(2**34)}


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "counts", "bound"),
    [
        ("20em64t-hybrid-1p6c2t+2ca4co1t", (1, 14, 20, 20, 1, 6), [0, 2, 4, 6, 8, 10]),
        ("nvidia-dgx-gb10", (1, 20, 20, 20, 1, 10), [5, 6, 7, 8, 9, 15, 16, 17, 18, 19]),
        ("128arm-2pa2n8cluster4co", (2, 128, 128, 128, 4, 128), list(range(128))),
        ("32intel64-2p8co2t+8ve", (2, 16, 32, 32, 2, 16), list(range(16))),
        ("32amd64-4s2n4c-cgroup2", (4, 32, 32, 6, 8, 6), list(range(6))),
        ("16em64t-4s2c2t-offlines", (4, 7, 12, 12, 1, 7), [0, 1, 3, 4, 6, 7, 10]),
    ],
)
def test_real_machines(fairstep, tmp_path, name, counts, bound):
    archive = ROOT.parent / f"shared/data/topology/{name}.tar.bz2"
    if not archive.is_file():
        pytest.skip("hwloc's dumps of machines are not beside this checkout")
    with tarfile.open(archive) as dump:
        dump.extractall(tmp_path, [member for member in dump if "pci" not in member.name], filter="tar")
    (root,) = tmp_path.iterdir()
    status, printed, _ = fairstep("doctor", "--json", "--sysroot", root)
    found = json.loads(printed)
    assert status == 0
    assert tuple(found["cpu"][key] for key in COUNTS) == counts
    assert all(finding["remedy"] for finding in found["findings"] if finding["outcome"] != "pass")
    assert bound_cpus(host_facts(root), counts[-1]) == bound


@pytest.mark.parametrize(("name", "words"), [("missing", "not a folder"), (".", "stands for a Linux machine")])
def test_a_sysroot_that_is_none_is_refused(fairstep, tmp_path, name, words):
    status, printed, message = fairstep("doctor", "--json", "--sysroot", tmp_path / name)
    assert status == 2
    assert printed == ""
    assert words in message


@pytest.mark.parametrize(
    ("files", "rule", "outcome"),
    [
        ({}, "governor", "unknown"),
        ({"scaling_governor": "powersave"}, "governor", "warn"),
        ({"scaling_governor": "powersave", "energy_performance_preference": "balance_performance"}, "governor", "pass"),
        ({"scaling_governor": "powersave", "energy_performance_preference": "balance_power"}, "governor", "warn"),
        ({"type": "Battery", "status": "Discharging"}, "battery", "fail"),
        ({"type": "Battery", "status": "Not charging"}, "battery", "pass"),
        ({"type": "Battery", "status": "Discharging", "scope": "Device"}, "battery", "pass"),
    ],
)
def test_a_laptops_power_settings(fairstep, write, tmp_path, files, rule, outcome):
    write(f"{CPU}/topology/thread_siblings_list", "0")
    for name, text in files.items():
        write(f"{CPU}/cpufreq/{name}" if rule == "governor" else f"sys/class/power_supply/BAT0/{name}", f"{text}\n")
    status, printed, _ = fairstep("doctor", "--sysroot", tmp_path)
    assert [rule, outcome] in [line.split()[:2] for line in printed.splitlines()]
    assert status == (outcome == "fail")


def test_a_mac_uses_its_performance_cores_unbound_and_says_what_it_cannot_see(tmp_path):
    host = mac_facts(lambda name: M2_PRO.get(name, ""))
    assert host.default_threads == 8
    assert host.efficiency_cores == 4
    assert host.instruction_sets == ["bf16"]
    assert bound_cpus(host, 8) is None
    checks = dict(hardware_checks(host, tmp_path))
    assert checks["binding"].outcome == "warn"
    assert checks["governor"].outcome == "unknown"


def test_sensors_give_what_there_is_and_none_for_the_rest(write, tmp_path):
    bare = Sensors([0], tmp_path)
    assert bare.clock_mhz() is None
    assert bare.temperature_c() is None
    assert bare.governor() is None
    assert bare.on_battery() is None
    assert bare.counters() == {}
    files = {
        f"{CPU}/cpufreq/scaling_cur_freq": 4_200_000,
        f"{CPU[:-1]}1/cpufreq/scaling_cur_freq": 400_000,
        "sys/class/hwmon/hwmon0/name": "nvme",
        "sys/class/hwmon/hwmon0/temp1_input": 99_000,
        "sys/class/hwmon/hwmon1/name": "k10temp",
        "sys/class/hwmon/hwmon1/temp1_input": 71_500,
        "proc/pressure/cpu": "some avg10=0.00 avg60=0.00 avg300=0.00 total=2500000\nfull avg10=0.00 total=7",
        "proc/vmstat": "pswpin 3\npswpout 4",
    }
    for name, value in files.items():
        write(name, f"{value}\n")
    sensors = Sensors([0], tmp_path)
    assert sensors.clock_mhz() == 4200
    assert sensors.temperature_c() == 71.5
    assert sensors.counters() == {"cpu_pressure_s": 2.5, "swapped_pages": 7}


def test_package_energy_survives_a_wrap_and_counts_no_part_twice(write, tmp_path):
    assert PackageEnergy(tmp_path).total_j() is None
    for zone, name in (("0", "package-0"), ("0:0", "core"), ("1", "psys")):
        for file, text in (("name", name), ("max_energy_range_uj", "10000000"), ("energy_uj", "9000000")):
            write(f"sys/class/powercap/intel-rapl:{zone}/{file}", text)
    energy = PackageEnergy(tmp_path)
    for zone in ("0", "0:0", "1"):
        write(f"sys/class/powercap/intel-rapl:{zone}/energy_uj", "2000000")
    assert energy.total_j() == 3


@pytest.mark.real
def test_this_host_is_examined_and_a_busy_loop_is_named():
    command = [sys.executable, "-m", "fairstep", "doctor", "--json"]
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as hog:
        done = subprocess.run(command, capture_output=True, text=True)
        hog.kill()
    findings = {finding["rule"]: finding for finding in json.loads(done.stdout)["findings"]}
    assert done.returncode == 1
    assert findings["busy-host"]["outcome"] == "fail"
    assert findings["python-blas"]["outcome"] == "unknown"
    assert "GFLOP/s" in live.python_blas(1).evidence
    assert all(finding["remedy"] for finding in findings.values() if finding["outcome"] != "pass")


@pytest.mark.parametrize(("all_threads", "outcome"), [(14, "warn"), (90, "pass")])
def test_a_python_whose_blas_does_not_scale_is_named(write, all_threads, outcome):
    found = json.dumps({"library": "", "accelerate": False, "one": 14.5, "all": all_threads})
    python = write("python", f"#!/bin/sh\necho '{found}'\n")
    python.chmod(0o755)
    assert live.python_blas(8, str(python)).outcome == outcome
