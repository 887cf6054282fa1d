"""A stored result stands only while all that its trials read is as it was.

Most of these run a script under the real watcher, in a plain Python, and then plan again.
"""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from made_up import Side, audited, write_run
from workflows import fairstep_run, git, summary_of, without_snakemake

from fairstep import limits
from fairstep.digests import data_digest
from fairstep.errors import FairstepError
from fairstep.measure.reads import CaseReads
from fairstep.measure.touched_files import watch_request
from fairstep.paths import PACKAGE, cache
from fairstep.planning.earlier.notes import CHOSEN_CASES
from fairstep.planning.planner import make_plan
from fairstep.planning.request import make_request
from fairstep.records import layout
from fairstep.records.model import ATTEMPT
from fairstep.records.reads import READS, Read, Reads
from fairstep.records.writing import AttemptWriter
from fairstep.suite.states import name_of, place_of
from fairstep.workflow import jobs

SUITE = "workloads: [{name: mine, file: model.py}]\narms: [{name: a, env: cpu-openblas}]\n"
WITH_SOURCE = SUITE.replace("arms: [", "arms: [{name: old, env: cpu-openblas, source: 'git:main'}, ")
FILES = {
    "model.py": "def build(): pass",
    "config.json": "1",
    "notes.txt": "",
    "lib/shape.py": "WIDTH = 1",
    "plugins/__init__.py": "__all__ = ['wide']",
    "plugins/wide.py": "WIDTH = 1",
    "shards/0.txt": "1",
}
TRIAL = """\
import contextlib, glob, importlib, json, mmap, multiprocessing, os, runpy, subprocess, sys
from pathlib import Path
from fairstep.worker.process import opened_files
opened_files.watch(**json.loads(sys.argv[1]))
sys.path.insert(0, os.getcwd())
exec(sys.argv[2])
"""
FORKED = (
    "(child := multiprocessing.get_context('fork').Process(target=open, args=['config.json'])).start(); child.join()"
)


class Project:
    def __init__(self, folder):
        self.folder, self.runtime, self.trials = folder, "native", 0
        for name, text in (FILES | {"suite.yaml": SUITE}).items():
            self.put(name, text)

    def put(self, name, text):
        """None deletes it."""
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.unlink()
        else:
            path.write_text(text)

    def plan(self, **changes):
        given = {"suite": self.folder / "suite.yaml", "out": self.folder / "results"}
        return make_plan(make_request("laptop", given, again=False).model_copy(update=changes))

    def is_due(self):
        return bool(self.plan().due())

    def measure(self, script, meanwhile=lambda: None):
        """Stores the reads of one trial of each arm. `self.arms` are then the arms as they ran."""
        plan = self.plan()
        ((key, planned),) = plan.cases.items()
        task, self.trials = planned.task, self.trials + 1
        (scratch := self.folder.parent / f"scratch-{self.trials}").mkdir()
        variables = {"PYTHONPATH": str(PACKAGE.parent), "PATH": os.environ["PATH"], "FAIRSTEP_SCRATCH": str(scratch)}
        for code in map(task.code_of, task.arms):
            command = [sys.executable, "-BP", "-c", TRIAL, json.dumps(asdict(watch_request(task, code))), script]
            subprocess.run(command, cwd=code.folder, env=variables, check=True)
        meanwhile()
        launcher = SimpleNamespace(python=Path(sys.executable), environment=SimpleNamespace(runtime=self.runtime))
        seen = CaseReads(task, [SimpleNamespace(scratch=scratch, launcher=launcher)])
        reads, self.arms = seen.record([]), [seen.as_run(arm) for arm in task.arms]
        writer = AttemptWriter(layout.case_folder(plan.run, key), plan.scrubber())
        writer.append(READS, reads)
        (writer.folder / ATTEMPT).touch()
        return reads

    def commit(self):
        self.put("suite.yaml", WITH_SOURCE)
        for words in ("init -qb main", "add .", "commit -qm first"):
            git(self.folder, *words.split())


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "my project")


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRSTEP_CACHE", str(tmp_path / "cache"))


def test_a_credential_in_a_file_that_was_read_cannot_be_guessed_from_its_digest(project, own_cache):
    project.put("config.json", '{"password": "hunter2hunter2"}')
    (read,) = project.measure("open('config.json').read()").files
    assert data_digest(project.folder / "config.json") not in read.state
    assert not project.is_due()
    project.put("config.json", '{"password": "hunter3hunter3"}')
    assert project.is_due()
    assert project.measure("open('config.json').read()").contents() == Reads(files=[read]).contents()


CHANGES = {
    "data": ("open('config.json').read()", "config.json", "16"),
    "data, by way of ..": ("Path('lib/../config.json').read_bytes()", "config.json", "16"),
    "after a chdir": ("os.chdir('shards'); os.open('0.txt', os.O_RDONLY)", "shards/0.txt", "2"),
    "sys.path": ("sys.path.append('lib'); import shape", "lib/shape.py", "WIDTH = 16"),
    "importlib": ("importlib.import_module('plugins.' + 'wide')", "plugins/wide.py", "WIDTH = 16"),
    "import *": ("from plugins import *", "plugins/wide.py", "WIDTH = 16"),
    "runpy": ("runpy.run_path('lib/shape.py')", "lib/shape.py", "WIDTH = 16"),
    "a file vanishes": ("open('config.json').read()", "config.json", None),
    "a missing file appears": ("with contextlib.suppress(OSError): open('local.json')", "local.json", "1"),
    "one that was looked for appears": ("Path('local.json').exists()", "local.json", "1"),
    "a module appears": ("with contextlib.suppress(ImportError): import fast", "fast/__init__.py", ""),
    "a module is shadowed": ("sys.path.append('lib'); import shape", "shape.py", "WIDTH = 16"),
    "a listed folder grows": ("glob.glob('shards/*')", "shards/1.txt", "1"),
    "so does one that it made": ("os.makedirs('more', exist_ok=True); os.listdir('more')", "more/1.txt", "1"),
    "a loader's worker": (FORKED, "config.json", "16"),
    "another Python": ("subprocess.run([sys.executable, '-Bc', 'import plugins.wide'])", "plugins/wide.py", "#"),
    "another program": ("subprocess.run(['cat', 'config.json'])", "config.json", "16"),
    "a database by its address": (
        "import sqlite3; sqlite3.connect('file:config.json?mode=ro', uri=True).close()",
        "config.json",
        "16",
    ),
    "a shell": ("os.system('cat <config.json')", "config.json", "16"),
    "what an earlier trial cached": (
        "subprocess.run([sys.executable, '-c', \"open('cached', 'w')\"]); open('cached').read()",
        "cached",
        "edited",
    ),
}
if sys.platform == "linux":
    NATIVE = "import ctypes; ctypes.CDLL(None).open(b'config.json', 0); opened_files.look_at_held_files()"
    CHANGES["native code"] = (NATIVE, "config.json", "16")
    CLOSED = (
        "import ctypes; c = ctypes.CDLL(None); c.close(c.open(b'shards/0.txt', 0)); opened_files.look_at_held_files()"
    )
    CHANGES["native code that closes it"] = (CLOSED, "shards/0.txt", "16")


@pytest.mark.parametrize(("script", "name", "text"), CHANGES.values(), ids=CHANGES)
def test_a_change_to_what_was_read_is_measured_and_any_other_is_not(project, script, name, text):
    project.measure(script)
    project.put("notes.txt", "edited")
    project.put("unrelated.py", "")
    assert not project.is_due()
    project.put(name, text)
    assert project.is_due()


def test_a_file_outside_the_folder_counts_unless_a_container_hid_it(project, write):
    outside = write("elsewhere/config.json", "1")
    assert [read.path for read in project.measure(f"open('{outside}')").files] == ["../elsewhere/config.json"]
    outside.write_text("16")
    assert project.is_due()
    project.runtime = "apptainer"
    assert project.measure(f"os.path.exists('{outside}')").files == []


def test_the_way_to_fairstep_and_its_cache_is_not_stored(project):
    assert project.measure(f"Path('{PACKAGE}').resolve(); Path('{cache()}').resolve()").files == []


def test_a_link_that_is_pointed_elsewhere_is_a_change(project):
    (link := project.folder / "current").symlink_to("config.json")
    project.measure("open('current').read()")
    link.unlink()
    link.symlink_to("notes.txt")
    assert project.is_due()


def test_so_is_one_to_a_folder_that_the_workload_resolves(project):
    (link := project.folder / "latest").symlink_to("shards")
    project.put("more/0.txt", "2")
    project.measure("(Path('latest').resolve() / '0.txt').read_text()")
    assert not project.is_due()
    link.unlink()
    link.symlink_to("more")
    assert project.is_due()


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
def test_a_file_that_another_program_may_have_read_never_stops_the_run(project):
    project.runtime = "apptainer"
    script = "os.system('cat *.txt *.yaml; echo 1 >log; cat l?g'); opened_files.look_at_held_files()"
    reads = project.measure(script, meanwhile=lambda: project.put("notes.txt", "edited"))
    assert {"log", "suite.yaml"}.isdisjoint(read.path for read in reads.files)
    assert reads.unsettled == ["notes.txt"]


def test_an_edit_that_keeps_the_size_and_the_time_is_run_and_not_its_old_bytecode(project):
    subprocess.run([sys.executable, "-m", "compileall", "-q", project.folder], check=True)
    project.measure("import plugins.wide")
    status = (module := project.folder / "plugins/wide.py").stat()
    module.write_text("WIDTH = 9")
    os.utime(module, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert project.is_due()
    project.measure("import plugins.wide; assert plugins.wide.WIDTH == 9")


def test_a_touch_a_move_and_an_edit_that_is_undone_need_no_measuring(project):
    project.measure(script := "open('config.json').read(); os.listdir('.')")
    project.put("config.json", "16")
    project.measure(script)
    project.put("config.json", "1")
    project.put("._config.json", "")
    project.folder = project.folder.rename(project.folder.with_name("moved"))
    assert not project.is_due()


@pytest.mark.parametrize(
    "script",
    [
        "os.makedirs('logs', exist_ok=True); open('logs/run.txt', 'a').write('line')",
        "Path('notes.txt').write_text(str(os.getpid())); Path('notes.txt').read_text()",
        "Path(name := f'{os.getpid()}.tmp').touch(); open(name).read(); os.remove(name)",
    ],
)
def test_what_a_trial_writes_is_none_of_its_inputs(project, script):
    project.measure(script)
    subprocess.run([sys.executable, "-c", f"import os; from pathlib import Path; {script}"], cwd=project.folder)
    assert not project.is_due()


@pytest.mark.parametrize(("runtime", "name"), [("apptainer", "config.json"), ("native", "lib/shape.py")])
def test_an_edit_during_the_trials_stops_the_run(project, runtime, name):
    project.runtime = runtime
    with pytest.raises(FairstepError, match=f"{name}, which mine reads, changed after measuring began"):
        project.measure(f"open('{name}').read()", meanwhile=lambda: project.put(name, "edited"))


def test_a_change_that_may_be_the_trials_own_is_stored_and_never_reused(project):
    reads = project.measure("open('config.json').read()", meanwhile=lambda: project.put("config.json", "16"))
    assert reads.unsettled == ["config.json"]
    assert project.is_due()


def test_past_the_limit_nothing_is_reused_until_the_folder_is_listed(project, monkeypatch):
    monkeypatch.setattr(limits, "READ_FILES", 3)
    for number in range(5):
        project.put(f"shards/{number}.txt", "1")
    project.measure(script := "for number in range(5): open(f'shards/{number}.txt')")
    assert project.is_due()
    project.put("suite.yaml", SUITE.replace("model.py", "model.py, files: [shards/]"))
    project.measure(script)
    assert not project.is_due()


def test_a_result_that_does_not_say_what_it_read_is_not_reused(project):
    project.measure("pass")
    next(project.folder.rglob(READS)).unlink()
    assert project.is_due()


def test_a_job_on_a_node_keeps_to_the_case_that_its_invocation_chose(project):
    project.measure("open('config.json').read()")
    project.put("config.json", "16")
    CHOSEN_CASES.write((plan := project.plan()).run, dict.fromkeys(plan.cases))
    project.put("config.json", "1")
    assert project.plan(purpose="job").cases.keys() == plan.cases.keys()


def test_only_files_that_a_remote_host_is_sent_are_checked_for_it(project):
    other = "{name: other, file: model.py, files: [config.json]}]\nhosts: {laptop: {ssh: lab}}"
    project.put("suite.yaml", SUITE.replace("}]", "}, " + other, 1))
    plan = project.plan()
    key, planned = next(iter(plan.cases.items()))
    states = {"config.json": planned.task.digest, "notes.txt": None, "/made/there": "1"}
    for path, is_due in (("notes.txt", False), ("/made/there", False), ("config.json", True)):
        writer = AttemptWriter(layout.case_folder(plan.run, key), plan.scrubber())
        writer.append(READS, Reads(files=[Read(path=path, how="read", state=states[path])]))
        (writer.folder / ATTEMPT).touch()
        assert (len(project.plan().due()) == 2) == is_due, path


@pytest.mark.usefixtures("own_cache")
class TestWithASource:
    SCRIPT = "open('model.py'); open('config.json'); importlib.import_module('plugins.wide')"

    @pytest.mark.parametrize(
        ("name", "differs"), [("config.json", True), ("plugins/wide.py", True), ("notes.txt", False)]
    )
    def test_it_is_other_code_if_a_file_that_was_read_differs(self, project, name, differs):
        project.commit()
        project.put(name, "16")
        project.measure(self.SCRIPT)
        assert [bool(arm.code) for arm in project.arms] == [differs, False]
        assert not project.is_due()

    def test_an_edit_in_another_folder_is_measured(self, project):
        old = shutil.copytree(project.folder, project.folder.with_name("old"))
        project.put("suite.yaml", WITH_SOURCE.replace("git:main", "../old"))
        project.measure(self.SCRIPT)
        assert not project.is_due()
        (old / "plugins/wide.py").write_text("WIDTH = 16")
        assert project.is_due()

    def test_a_folder_that_its_copy_only_links_to_is_no_difference(self, project):
        shutil.copytree(project.folder, project.folder.with_name("old"))
        project.put("rows.txt", "1")
        project.put("suite.yaml", WITH_SOURCE.replace("git:main", "../old").replace(".py", ".py, files: [rows.txt]"))
        project.measure("os.path.isdir('shards')")
        assert [arm.code for arm in project.arms] == [None, None]

    def test_one_that_reads_the_present_code_is_named(self, project):
        project.commit()
        project.put("lib/shape.py", "WIDTH = 16")
        reads = project.measure(f"sys.path.append('{project.folder}/lib'); import shape")
        assert reads.not_from_source == {"old": ["lib/shape.py"]}


NAMES = st.lists(st.sampled_from(["a", "b c", "~", "~x", "é", "home", *Path.home().resolve().parts[1:]]), max_size=4)


@given(NAMES, NAMES, st.sampled_from([Path("/"), Path.home().resolve()]))
def test_a_files_stored_name_leads_back_to_it(file, folder, start):
    path, task = start.joinpath(*file), SimpleNamespace(folder=Path("/", *folder))
    assert place_of(Read(path=name_of(path, task.folder), how="read", state=None), task) == path


def with_reads(monkeypatch, folder, reads, **named):
    seal = AttemptWriter.seal
    with monkeypatch.context() as patch:
        patch.setattr(AttemptWriter, "seal", lambda writer, record: (writer.append(READS, reads), seal(writer, record)))
        write_run(folder, Side("a"), rounds=3, **named)


@pytest.mark.parametrize(
    ("fields", "outcomes"),
    [
        ({}, []),
        ({"unsettled": ["config.json"]}, ["warn"]),
        ({"left_out": 1}, ["warn"]),
        ({"unwatched": ["a"]}, ["unknown"]),
        ({"not_from_source": {"a": ["shape.py"]}}, ["fail"]),
    ],
)
def test_the_audit_says_where_a_result_is_not_tied_to_its_files(tmp_path, monkeypatch, fields, outcomes):
    with_reads(monkeypatch, tmp_path, Reads(**fields))
    assert [f.judgement.outcome for f in audited(tmp_path).findings if f.rule == "declared-files"] == outcomes


@pytest.mark.parametrize(("state", "comparisons"), [("1", 1), ("16", 0)])
def test_hosts_that_read_other_contents_are_not_compared(tmp_path, monkeypatch, state, comparisons):
    for host, own in (("here", "1"), ("there", state)):
        with_reads(monkeypatch, tmp_path, Reads(files=[Read(path="config.json", how="read", state=own)]), host=host)
    results = audited(tmp_path)
    assert len(results.claims) == comparisons
    assert len([f for f in results.findings if "config.json were different" in f.judgement.evidence]) == 1 - comparisons


MODEL = """\
import json, sys, torch
from pathlib import Path
from fairstep import Workload

class Rows(torch.utils.data.Dataset):
    def __len__(self):
        return 4096
    def __getitem__(self, index):
        return torch.full([3], float(Path("row.txt").read_text()))

def build():
    sys.path.insert(0, str(Path(__file__).parent / "lib"))
    from shape import WIDTH
    model = torch.nn.Linear(3, WIDTH * json.loads(Path("config.json").read_text()), bias=False)
    return Workload(model, torch.utils.data.DataLoader(Rows(), 8, num_workers=1), lambda m, x: m(x).square().mean(),
                    lambda m: torch.optim.SGD(m.parameters(), 0.001), items=8)
"""


@pytest.mark.real
@pytest.mark.slow
def test_an_edited_config_is_measured_against_the_commit_in_a_container(project, containers):
    project.put("model.py", MODEL)
    project.put("row.txt", "1")
    project.commit()
    suite = f"budget: 1s\n{WITH_SOURCE}"

    def run(*flags):
        said = fairstep_run(project.folder, "out", suite, *flags).stderr
        summary = summary_of(project.folder / "out")
        sizes = [measurement["parameters"] for measurement in summary["measurements"]]
        return "already measured" in said, sizes, summary["comparisons"][0]["differs"]

    def is_due():
        return bool(project.plan(suite=str(project.folder / "out.yaml"), out=str(project.folder / "out")).due())

    assert run() == (False, [3, 3], [])
    for name, text in {"lib/shape.py": "WIDTH = 16", "row.txt": "2"}.items():
        before = (project.folder / name).read_text()
        project.put(name, text)
        assert is_due(), name
        project.put(name, before)
    assert run() == (True, [3, 3], [])
    project.put("config.json", "16")
    assert run() == (False, [3, 48], ["source"])


@pytest.mark.real
@pytest.mark.one_core
def test_a_command_is_watched_and_prepare_runs_again_for_what_it_read(project, probes):
    shutil.copy(ROOT / "tests/support/toy_trainer.py", project.folder)
    project.put("train.py", "import runpy; open('config.json'); runpy.run_path('toy_trainer.py', run_name='__main__')")
    project.put("model.py", "def fetch(): open('made.txt', 'w').write(open('shards/0.txt').read())")
    suite = """
    budget: 1s
    runtime: native
    workloads: [{name: theirs, prepare: "model.py:fetch", files: [made.txt]}]
    arms: [{name: a, env: cpu-openblas, command: python train.py sound}]
    waivers: [{rule: busy-host, reason: Other tests run beside it.}]
    """
    project.put("suite.yaml", suite)

    def plan():
        return project.plan(out=str(project.folder))

    jobs.prepare(plan(), *plan().preparations())
    summary = without_snakemake(project.folder, suite, probes)
    assert [
        f for f in summary["findings"] if f["rule"] in ("declared-files", "completed") and f["outcome"] != "pass"
    ] == []
    assert plan().due() == {}
    assert plan().preparations() == {}
    project.put("config.json", "16")
    assert len(plan().due()) == 1
    assert len(plan().preparations()) == 0
    project.put("shards/0.txt", "2")
    assert len(plan().preparations()) == 1
