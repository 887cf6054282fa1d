import re
import shutil

import pytest
from conftest import ROOT
from locked_python import locked

from fairstep.environments import runtimes
from fairstep.environments.install import ensure_installed, prefix_of, uv_program
from fairstep.environments.locking import wheels
from fairstep.environments.locking.locks import kept_name, lock_beside, obtain_lock, this_platform
from fairstep.environments.locking.solving import solve_whole
from fairstep.environments.locking.specs import read_any_spec, read_spec, read_worker_spec
from fairstep.errors import FairstepError, InputError

SPECS = [*ROOT.glob("envs/*/*.yaml"), ROOT / "containers/base.yaml", *ROOT.glob("examples/*/*/environment.yaml")]
SPECS += [path for path in ROOT.glob("examples/*/*.yaml") if "extends:" in path.read_text()]


@pytest.mark.parametrize("path", SPECS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_committed_locks_are_current_and_hold_no_address(path):
    spec = read_any_spec(path)
    assert "://" not in lock_beside(spec, "linux-64").read_text()
    assert obtain_lock(spec, target="linux-64").spec_digest == spec.digest


def test_all_three_environments_have_the_same_torch_and_python():
    locks = [obtain_lock(read_worker_spec(path), target="linux-64") for path in ROOT.glob("envs/*/environment.yaml")]
    assert len(locks) == 3
    assert len({(lock.versions["pytorch"], lock.versions["python"], lock.versions["numpy"]) for lock in locks}) == 1


def test_a_lock_that_its_file_has_outgrown_is_refused(tmp_path):
    path = shutil.copytree(ROOT / "envs/cpu-openblas", tmp_path / "env") / "environment.yaml"
    path.write_text(path.read_text() + "  - scipy\n")
    with pytest.raises(InputError, match="fairstep lock"):
        obtain_lock(read_worker_spec(path), target="linux-64")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: x", "needs a list of conda packages"),
        ("channels: [pytorch]\ndependencies: [python]", r":1: channels\[0\]: 'pytorch' cannot be used"),
        ("dependencies:\n- python\n- pip: [-e .]", r":3: dependencies\[1\].pip\[0\]: '-e .' cannot be locked"),
        ("pip: ['six @ file:///six.whl']", "cannot be locked"),
        ("extends: cpu-onednn\npip: [torchvision]", "list `torchvision` among the conda packages"),
        ("extends: cpu-onednn\npip: [torch==2.13]", "list `pytorch` among the conda packages"),
        ("extends: onednn", "Did you mean 'cpu-onednn'"),
        ("extend: cuda\npip: [six]", "Did you mean 'extends'"),
        ("dependencies: ['python >>= 3']", "is not a package"),
    ],
)
def test_a_faulty_environment_file_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read_spec(write("env.yaml", text))


def test_an_extension_replaces_the_packages_that_it_names_and_keeps_the_rest(write):
    spec = read_worker_spec(write("env.yaml", "Extends: CPU-oneDNN\ndependencies: [pytorch=2.13, pip, pip: [six]]"))
    assert [one for one in spec.dependencies if one.startswith(("py", "pip"))] == ["python=3.13", "pytorch=2.13"]
    assert spec.pip == ("six",)


@pytest.mark.real
@pytest.mark.one_core
def test_pip_packages_are_locked_beside_condas_for_any_platform_and_checked_when_installed(write, tmp_path):
    spec = read_worker_spec(write("env.yaml", "extends: cpu-openblas\npip: [six==1.16.0, 'opt-einsum-fx', mpmath<1.3]"))
    lock = solve_whole(spec, "linux-64")
    assert lock.packages == locked("cpu-openblas").lock.packages
    assert {wheel.name for wheel in lock.wheels} == {"six", "opt-einsum", "opt-einsum-fx", "packaging", "mpmath"}
    lock.write(tmp_path / "lock.json")
    assert "://" not in (tmp_path / "lock.json").read_text()

    (site := tmp_path / "env/lib/python3.13/site-packages").mkdir(parents=True)
    forged = [wheel.model_copy(update={"sha256": ["0" * 64]}) for wheel in lock.wheels]
    with pytest.raises(FairstepError, match="Hash mismatch"):
        wheels.install(uv_program(), lock.model_copy(update={"wheels": forged}), tmp_path / "env")
    assert not (site / "six.py").exists()
    wheels.install(uv_program(), lock, tmp_path / "env")
    assert '__version__ = "1.16.0"' in (site / "six.py").read_text()

    with pytest.raises(InputError, match=r"stay as conda has them: .*torch"):
        solve_whole(read_worker_spec(write("old.yaml", "extends: cpu-openblas\npip: [numpy<2]")), "linux-64")


@pytest.mark.real
@pytest.mark.one_core
class TestAgainstCondaForge:
    @pytest.fixture
    def spec(self, write, tmp_path, monkeypatch):
        monkeypatch.setenv("FAIRSTEP_CACHE", str(tmp_path / "cache"))
        return read_spec(write("env.yaml", "dependencies: [tzdata]"))

    def test_first_use_solves_a_lock_and_a_runs_own_copy_comes_first(self, spec, tmp_path):
        solved = obtain_lock(spec)
        assert (ensure_installed(solved) / "share/zoneinfo/UTC").is_file()
        kept = solved.model_copy(update={"packages": [solved.packages[0].model_copy(update={"version": "1"})]})
        kept.write(tmp_path / "run" / kept_name(spec.digest, this_platform()))
        assert obtain_lock(spec) == solved
        assert obtain_lock(spec, [tmp_path / "run"]) == kept

    @pytest.mark.parametrize("already_downloaded", [False, True])
    def test_a_package_that_does_not_match_its_sha256_is_not_installed(self, spec, already_downloaded):
        lock = obtain_lock(spec)
        if already_downloaded:
            ensure_installed(lock)
        forged = lock.model_copy(update={"packages": [lock.packages[0].model_copy(update={"sha256": "0" * 64})]})
        with pytest.raises(FairstepError, match="could not be installed"):
            ensure_installed(forged)
        assert not prefix_of(forged).exists()


@pytest.mark.real
@pytest.mark.one_core
def test_where_no_container_starts_auto_falls_back_and_says_why(monkeypatch):
    monkeypatch.setattr("fairstep.environments.apptainer._FLAG_SETS", [("--no-such-flag",)])
    monkeypatch.setattr(runtimes, "_found", runtimes._found.__wrapped__)
    monkeypatch.setenv("PATH", "")
    reason = runtimes.runtime_for(locked("cpu-openblas"), "auto").fallback_reason
    assert re.fullmatch(r"Apptainer could not start .* Podman is not installed. Docker is not installed.", reason)
    with pytest.raises(FairstepError, match="runtime: auto"):
        runtimes.runtime_for(locked("cpu-openblas"), "apptainer")
