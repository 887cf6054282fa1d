"""`pytest -m gpu` must work with torch, numpy, psutil and pytest alone, so all else is imported where it is used."""

import importlib.util
import os
import sys
from pathlib import Path

import psutil
import pytest

from fairstep.cli import main
from fairstep.errors import FairstepError

if importlib.util.find_spec("hypothesis"):
    from hypothesis import settings

    settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
    settings.load_profile("quick")

ROOT = Path(__file__).resolve().parents[1]
SUPPORT = ROOT / "tests/support"
BIN = Path(sys.executable).parent
HAS_TORCH = importlib.util.find_spec("torch") is not None

# No test may reach an engine, a bus or a cluster of the host's own. Those that start theirs point these at it.
os.environ |= {
    "DOCKER_HOST": "unix:///nonexistent/docker.sock",
    "DBUS_SYSTEM_BUS_ADDRESS": "unix:path=/nonexistent/bus",
    "SLURM_CONF": os.devnull,
}


def needs_torch(path):
    return "with_torch" in path.parts


def given_paths(config):
    return [Path(argument.partition("::")[0]).resolve() for argument in config.args]


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")
    parser.addoption("--core-each", action="store_true", help="give each of xdist's processes a core to itself")


def pytest_configure(config):
    if config.option.core_each:
        config.pluginmanager.import_plugin("core_each")


def pytest_cmdline_main(config):
    """Where this Python has no torch, a command for the tests that need it runs in a locked environment."""
    for_gpu, for_torch = config.option.markexpr == "gpu", [needs_torch(path) for path in given_paths(config)]
    if HAS_TORCH or not (for_gpu or any(for_torch)):
        return None
    import locked_pytest

    if for_gpu:
        return locked_pytest.on_gpu(config.invocation_params.args)
    if not all(for_torch):
        raise pytest.UsageError("The tests in with_torch/ run in another Python. Give them a command of their own.")
    return locked_pytest.on_cpu(config.invocation_params.args)


def pytest_ignore_collect(collection_path, config):
    if needs_torch(collection_path):
        return None if HAS_TORCH else True
    if config.option.markexpr == "gpu" and collection_path.name.startswith("test_"):
        return True  # It may import what a GPU's machine lacks.
    return None


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.skipped and item.config.option.no_skips:
        report.outcome, report.longrepr = "failed", f"It must run here. {report.longrepr}"


def pytest_terminal_summary(terminalreporter, config):
    if HAS_TORCH or config.option.markexpr:
        return
    if any(any(path.glob("**/with_torch")) for path in given_paths(config)):
        terminalreporter.line("This Python has no torch, so with_torch/ was left out. Run: pytest tests/*/with_torch")


def unavailable(reason):
    """In CI a missing service is a failure, so that its tests cannot vanish unnoticed."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def still_running(processes):
    alive = processes
    for _ in range(40):
        _, alive = psutil.wait_procs(alive, timeout=0.5)
        if not (alive := [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]):
            break
    return alive


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write_file


@pytest.fixture
def add_example(tmp_path, monkeypatch):
    """Makes the code under a heading of CONTRIBUTING.md one more file of a package, for the length of a test."""
    added = []

    def add(heading, package):
        section = (ROOT / "CONTRIBUTING.md").read_text().partition(f"### {heading}\n")[2]
        (folder := tmp_path / "added").mkdir()
        (folder / "example.py").write_text(section.partition("```python\n")[2].partition("```")[0])
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(folder)])
        added.append(f"{package.__name__}.example")

    yield add
    for name in added:
        sys.modules.pop(name, None)


@pytest.fixture
def fairstep(capsys):
    """Runs the command in this process, and returns its status, standard output and standard error."""

    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call


@pytest.fixture(scope="session")
def containers():
    from fairstep.environments.apptainer import Apptainer

    try:
        return Apptainer.find()
    except FairstepError as error:
        unavailable(str(error))


@pytest.fixture(scope="session")
def probes(tmp_path_factory):
    """A folder through which the tests share their probes, each of which takes seconds."""
    return tmp_path_factory.mktemp("probes")


@pytest.fixture
def shakespeare():
    path = ROOT.parent / "shared/data/text/tinyshakespeare.txt"
    if not path.is_file():
        pytest.skip("the Tiny Shakespeare text is not beside this checkout")
    return path


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The folder and the process of a real sshd on loopback."""
    from services import sshd
    from services.processes import kill_tree, program

    from fairstep.paths import cache

    if not program("sshd"):
        unavailable("sshd is not installed")
    sshd.configure(folder := tmp_path_factory.mktemp("sshd"), cache())
    server = sshd.start(folder)
    yield folder, psutil.Process(server.pid)
    kill_tree(server.pid)
    server.wait()
