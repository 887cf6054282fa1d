"""Where a suite is sent, and what can be planned before that host has been seen."""

import re

import pytest
from made_up import HOST, Side, audited, describe, write_run

from fairstep.errors import InputError
from fairstep.files import link_tree
from fairstep.hosts import slurm
from fairstep.planning.planner import make_plan
from fairstep.planning.request import make_request
from fairstep.records.model import Gpu
from fairstep.remote import renting
from fairstep.remote.gcloud import GcloudError
from fairstep.remote.link import ssh_link

DIGEST = "ab" * 32
A100 = Gpu(name="NVIDIA A100-SXM4-40GB", driver="580.1")


@pytest.fixture
def plan(write, tmp_path):
    def planned(more="", profile="laptop", workloads="[adder]", **given):
        suite = write("s.yaml", f"workloads: {workloads}\n{more}")
        return make_plan(make_request(str(profile), {"suite": suite, "out": tmp_path / "out"} | given, again=False))

    return planned


@pytest.mark.parametrize(("name", "kind"), [(A100.name, "here"), ("NVIDIA GeForce RTX 3060", "gcp")])
def test_the_a100_profile_runs_in_place_only_on_an_a100(plan, monkeypatch, name, kind):
    monkeypatch.setattr("fairstep.planning.destination.nvidia_gpus", lambda: [Gpu(name=name, driver="580.1")])
    found = plan("hosts: {gcp-a100: {project: mine}}", "gcp-a100")
    assert found.destination.kind == kind
    assert found.description.prices_per_hour == {"gcp-a100": 3.67}


def test_fitting_a_plan_to_a_host_decides_skips_and_software_but_keeps_its_keys_and_workload(plan):
    unseen = plan("hosts: {lab: {ssh: me@lab}}", host="lab")
    with_gpu, without = unseen.for_host(HOST.model_copy(update={"gpus": [A100]})), unseen.for_host(HOST)
    assert list(with_gpu.manifest.lock_digests) == ["cpu-onednn", "cpu-openblas", "cuda"]
    assert list(without.manifest.lock_digests) == ["cpu-onednn", "cpu-openblas"]
    assert list(unseen.cases) == list(without.cases) != list(plan("hosts: {lab: {ssh: me@other}}", host="lab").cases)
    assert without.manifest.cases[0].workload_digest == plan().manifest.cases[0].workload_digest


def test_a_slip_in_a_hosts_name_or_its_cap_is_refused(plan):
    with pytest.raises(InputError, match=r"lab.* nearly the name of the host to be measured, 'lba'"):
        plan("hosts: {lab: {ssh: me@lab}}", host="lba")
    with pytest.raises(InputError, match=r"gcp_a100.* nearly the name"):
        plan("hosts: {gcp_a100: {max_time: 10m}}", "gcp-a100")
    with pytest.raises(InputError, match="`max_time` is 2 s, and measuring alone"):
        renting.terms(plan("hosts: {gcp-a100: {max_time: 2}}", "gcp-a100"))
    assert plan("hosts: {node12: {ssh: me@lab}}", host="node21").destination.kind == "here"


def test_a_host_in_the_suite_is_used_only_when_it_is_named(plan):
    assert plan("hosts: {lab: {ssh: me@lab}}").destination.kind == "here"


def test_an_address_on_the_command_line_names_its_host_and_stays_out_of_the_run(plan):
    addresses = ["me@lab", "me@lab.example", "me@lab.example:2222", "me@192.0.2.1", "me@[2001:db8::1]"]
    described = [plan("", "gcp-a100", ssh=address).description for address in addresses]
    assert [one.host[:4] for one in described] == ["lab", "lab-", "lab-", "ssh-", "ssh-"]
    assert len({one.host for one in described}) == 5
    assert not re.search(r"me@|example|192\.0|db8:|3\.67", str([one.model_dump() for one in described]))


def test_a_profile_of_ones_own_names_its_host_and_the_suite_overrides_it(plan, write):
    profile = write("lab/config.yaml", "cores: all").parent
    write("lab/host.yaml", "SSH: me@lab\nprice_per_hour: 1\nssh_config: config")
    settings = plan("hosts: {lab: {price_per_hour: 2}}", profile).destination.settings
    assert settings.ssh == "me@lab"
    assert settings.price_per_hour == 2
    assert settings.ssh_config == str(profile / "config")
    write("lab/host.yaml", "\nshh: me@lab")
    with pytest.raises(InputError, match=r"host.yaml:2: shh: unknown key 'shh'. Did you mean 'ssh'"):
        plan("", profile)


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("ssh me@lab", ["--", "me@lab"]),
        ("ssh://me@lab:2222", ["-p", "2222", "--", "me@lab"]),
        ("'me@[::1]:22'", ["-p", "22", "--", "me@::1"]),
    ],
)
def test_an_address_as_people_type_it(plan, address, words):
    settings = plan(f"hosts:\n  lab:\n    ssh: {address}", host="lab").destination.settings
    assert ssh_link(settings).command("true")[-len(words) - 1 : -1] == words


@pytest.mark.parametrize(
    ("entry", "profile", "message"),
    [
        ("ssh: -oProxyCommand=x", "laptop", "is not a host"),
        ("ssh: 'me@lab; true'", "laptop", "is not a host"),
        ("project: mine", "laptop", "Use --profile gcp-a100"),
        ("project: '--impersonate x'", "gcp-a100", "is not one name"),
        ("machine: a3-highgpu-8g", "gcp-a100", "needs the `price_per_hour` of a3-highgpu-8g"),
        ("zones: us-central1", "gcp-a100", "is not a zone"),
        ("price_per_hour: 0", "gcp-a100", "needs the `price_per_hour`"),
        ("zones: europe-west4-a", "gcp-a100", "needs the `price_per_hour`"),
        ("ssh: me@lab, gpus: 0", "slurm", "submitted from where Fairstep runs"),
    ],
)
def test_a_host_that_cannot_be_meant_is_refused(plan, entry, profile, message):
    with pytest.raises(InputError, match=message):
        plan(f"hosts: {{{profile}: {{{entry}}}}}", profile)


@pytest.mark.parametrize(
    ("text", "given"), [("hosts: {laptop: {ssh: 'me:sesame@lab'}}", {}), ("", {"ssh": "me:sesame@lab"})]
)
def test_a_password_in_an_address_is_not_repeated(plan, text, given):
    with pytest.raises(InputError, match="is not a host") as refusal:
        plan(text, **given)
    assert "sesame" not in str(refusal.value)


def test_a_run_keeps_no_address_project_or_account(plan):
    hosts = "hosts:\n  lab: {ssh: lab}\n  b: {ssh: 'ssh://me@b.example'}\n  c: {Project: secret-1, account: grant7}"
    kept = "hosts:\n  lab: {ssh: SSH}\n  b: {ssh: 'ssh://SSH'}\n  c: {Project: PROJECT, account: ACCOUNT}"
    assert plan(hosts).suite_text.endswith(kept)


def test_a_jobs_log_keeps_no_address_and_the_terminal_does(plan):
    planned = plan(ssh="me@lab.example")
    said = "The connection to me@lab.example was lost."
    assert planned.log_scrubber().text(said) == "The connection to SSH was lost."
    assert planned.message_scrubber().text(said) == said


def test_the_highest_cost_follows_the_cap_and_the_price(plan):
    rented = plan("hosts: {gcp-a100: {max_time: 2h, price_per_hour: 10, disk_gb: 73}}", "gcp-a100")
    assert renting.time_cap_s(rented) == 7200
    assert "$20.02" in renting.terms(rented)


def test_the_time_cap_allows_for_the_upload(plan, write, monkeypatch, tmp_path):
    monkeypatch.setenv("FAIRSTEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(renting, "_UPLOAD_BYTES_PER_S", 2**25 / 3600)
    write("rows", bytes(2**25))
    light, heavy = (plan("", "gcp-a100", f"[{{name: adder, files: [{name}]}}]") for name in ("", "rows"))
    assert renting.time_cap_s(heavy) - renting.time_cap_s(light) == 3600
    write("rows", bytes(2**25 - 1) + b"x")  # Its digest was remembered.
    assert plan("", "gcp-a100", "[{name: adder, files: rows}]").cases.keys() != heavy.cases.keys()


def test_nothing_is_rented_for_arms_that_cannot_run_there(plan):
    with pytest.raises(InputError, match=r"no variant could run there.*cannot be sent"):
        renting.check_access(plan("", "gcp-a100", env="host"))


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("There was a problem refreshing your current auth tokens: Reauthentication failed.", "login"),
        ("- Quota 'GPUS_ALL_REGIONS' exceeded.  Limit: 0.0 globally.", "quota"),
        ("code: ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS", "stock-out"),
        ("The resource 'projects/u/global/images/family/old' was not found", "image"),
        ("The resource 'projects/u/zones/-/imageFamilyViews/old' was not found", "image"),
        ("WARNING: Could not setup log file (Permission denied)\nERROR: Internal error", "other"),
        ("The resource 'projects/mine' was not found", "project"),
        ("The resource 'projects/billing/zones/z/instances/x' was\n  not found", "gone"),
        ("Internal error", "other"),
    ],
)
def test_gclouds_errors_are_told_apart(said, cause):
    assert GcloudError(said, "mine").cause == cause


def test_a_slurm_job_asks_for_a_gpu_where_its_partition_has_one(plan, monkeypatch):
    monkeypatch.setattr(slurm, "_partitions", lambda: {None: ["(null)"], "gpu": ["(null)", "gpu:a100:4(S:0-1)"]})
    monkeypatch.setattr(slurm.shutil, "which", str)
    with_gpu, without = plan("hosts: {slurm: {partition: gpu}}", "slurm"), plan("", "slurm")
    assert [slurm.resources(one.destination.settings).get("gpu") for one in (with_gpu, without)] == [1, None]
    assert ["cuda" in one.software for one in (with_gpu, without)] == [True, False]
    assert plan("hosts: {slurm: {partition: gpu}}\narms: [mkl]", "slurm").destination.settings.gpus == 0


def test_cases_on_unlike_nodes_are_pointed_out(tmp_path):
    cases = []
    for name, facts in (("a", HOST), ("b", HOST.model_copy(update={"cpu_model": "Another"}))):
        run = write_run(tmp_path, Side("x"), workload=name, facts=facts)
        assert audited(tmp_path).notes == []
        cases += audited(tmp_path).runs[0].manifest.cases
    describe(run, cases)
    assert "2 cores of Made-up CPU; 2 cores of Another" in audited(tmp_path).notes[0]


@pytest.mark.parametrize(
    ("env", "runtime", "message"),
    [
        ("pytorch/pytorch:latest", "auto", "a tag can move"),
        (f"me/mine@sha256:{DIGEST[:12]}", "auto", "all 64 digits"),
        (f"me/mine@sha256:{DIGEST}", "native", "Use auto or docker or podman or apptainer"),
        ("mine.sif", "docker", "Use auto or apptainer"),
        ("mien.sif", "auto", "Did you mean 'mine.sif'"),
    ],
)
def test_an_image_that_is_not_pinned_or_cannot_run_is_refused(plan, write, env, runtime, message):
    write("mine.sif", "bytes")
    with pytest.raises(InputError, match=rf"arms\[0\].env: .*{message}"):
        plan(f"runtime: {runtime}\narms: [{{name: a, env: '{env}'}}]")


def test_a_changed_sif_file_is_measured_again(plan, write):
    keys = set()
    for content in ("one", "one", "two"):
        write("mine.sif", content)
        keys |= plan("arms: [{name: a, env: mine.sif}]").cases.keys()
    assert len(keys) == 2


def test_prepare_may_make_its_files_and_is_called_once_for_each_set_of_its_own_parameters(plan, write):
    write("m.py", "def build(size: int = 1, batch: int = 1): ...\ndef fetch(size: int): ...")
    workloads = "[{name: m, file: m.py, prepare: 'm.py:fetch', files: data, params: {size: [1, 2], batch: [1, 2]}}]"
    before = plan(workloads=workloads)
    assert [planned.task.preparation.params for planned in before.preparations().values()] == [{"size": 1}, {"size": 2}]
    write("data/rows", "1")
    assert not before.cases.keys() & plan(workloads=workloads).cases.keys()
    for wrong, message in (("m.py:fetsh", "Did you mean 'fetch'"), ("m.py:fetch", "no default for 'size'")):
        with pytest.raises(InputError, match=message):
            plan(workloads=f"[{{name: m, file: m.py, prepare: '{wrong}'}}]")


def test_a_trials_home_shows_what_was_prepared_without_its_locks(write, tmp_path):
    for name in (".cache/hub/weights", ".cache/hub/weights.lock", *(f"many/{n}" for n in range(300))):
        write(f"prepared/{name}", "x")
    (home := tmp_path / "home").mkdir()
    link_tree(tmp_path / "prepared", home)
    assert [(path.name, path.read_text()) for path in (home / ".cache/hub").iterdir()] == [("weights", "x")]
    assert not (home / ".cache/hub").is_symlink()
    assert (home / "many").is_symlink()
