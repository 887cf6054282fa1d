"""`fairstep.run`, from a real IPython shell."""

import runpy
import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell
from made_up import Side, write_run
from traitlets.config import Config

import fairstep
from fairstep.notebook.suites import write_suite


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """Runs cells, and returns the notebook's globals."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))

    def run(*cells):
        for cell in cells:
            shell.run_cell(cell, store_history=True).raise_error()
        return shell.user_ns

    return run


def test_a_function_takes_along_what_it_uses_as_that_now_stands(notebook, tmp_path):
    names = notebook(
        "import xml.dom.minidom, math as m\nfrom dataclasses import dataclass\nfrom pathlib import Path\n%cd -q .",
        "WIDTH, PLACE, model = 1, Path('data'), object()\n@dataclass\nclass Settings:\n    depth: int = 1",
        "@dataclass\nclass Settings:\n    depth: int = 3",
        "class Base:\n    def size(self): return WIDTH * Settings().depth + Settings.extra\nclass Net(Base): pass",
        "def build(scale=m.pi):\n    model = Net()\n    return model.size(), PLACE.name, xml.dom.minidom.Text.__name__",
        "WIDTH = 5\nSettings.extra = 100",
    )
    suite = write_suite({"workloads": [names["build"]]}, "mine", tmp_path)
    assert "file: mine_code.py:build" in suite.read_text()
    assert "import xml.dom.minidom" in (tmp_path / "mine_code.py").read_text()
    assert runpy.run_path(str(tmp_path / "mine_code.py"))["build"]() == (115, "data", "Text")


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("import numpy\nrows = numpy.ones(3)\ndef build(): return rows", "`build` uses `rows`, a ndarray"),
        ("loss = lambda: 1\ndef build(): return loss", "`loss` is a lambda"),
        ("def outer():\n    def build(): pass\n    return build\nbuild = outer()", "inside a function"),
        (
            "class Net:\n    def f(self): pass\ndef g(self): pass\nNet.f = g\ndef build(): Net",
            "`Net.f` was set outside",
        ),
        ("build = object()", "without calling it"),
        ("def build(): pass\nopen('build.yaml', 'w').close()", "build.yaml: Fairstep did not write it"),
    ],
)
def test_what_cannot_be_sent_is_named(notebook, cell, message):
    with pytest.raises(fairstep.InputError, match=message):
        fairstep.run(notebook(cell)["build"])


def test_a_misspelt_key_is_refused_as_in_a_file(notebook):
    with pytest.raises(fairstep.InputError, match="Did you mean 'budget'"):
        fairstep.run(notebook("def build(): pass")["build"], bugdet=5)


def test_a_loaded_report_has_the_summary_and_shows_itself(tmp_path):
    write_run(tmp_path, Side("old", 20), Side('"new"', 10))
    report = fairstep.load(tmp_path)
    assert report.summary["comparisons"][0]["speedup"]["value"] == pytest.approx(2, rel=0.01)
    assert "faster" in repr(report)
    assert report._repr_html_().count('"') == 6


@pytest.mark.real
@pytest.mark.one_core
def test_a_model_defined_in_a_notebook_is_measured(notebook, containers):
    names = notebook(
        "import fairstep\nfrom fairstep import Workload\nHIDDEN = 7",
        """
def build(rows: int = 1):
    import torch
    return Workload(torch.nn.Linear(HIDDEN, 1), [torch.randn(rows, HIDDEN)], lambda m, x: m(x).square().mean(),
                    lambda m: torch.optim.SGD(m.parameters(), 0.01))
""",
        "report = fairstep.run(build, params={'rows': 4}, arms=['openblas'], budget=1, host='mine')",
    )
    (m,) = names["report"].summary["measurements"]
    assert m["run"] == "mine/build"
    assert m["params"] == {"rows": 4}
    assert m["status"] == "ok"
    assert m["parameters"] == 8
