import json
import os
import re

import pytest
from conftest import ROOT
from made_up import Side, audited, write_run

from fairstep import limits
from fairstep.errors import InputError
from fairstep.imports.importing import import_files
from fairstep.yamlfile import YamlFile


def doubling(first, form):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {form.format(f'*a{n}')}\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("#" * (limits.YAML_BYTES + 1), "over the limit of 200 kB", id="size"),
        ("[" * 33 + "]" * 33, ":1: .*32 levels of nesting"),
        ("a: &a " + "[" * 20 + "]" * 20 + "\nb: " + "[" * 12 + "*a" + "]" * 12, ":2: .*32 levels of nesting"),
        pytest.param(doubling("[x]", "[{0}, {0}]"), " 5,000 keys and values", id="aliases"),
        pytest.param(doubling("{x: 1}", "{{<<: [{0}, {0}]}}"), " 5,000 keys and values", id="merge keys"),
        pytest.param(f"a: &a {'x' * 5000}\nb: [{'*a,' * 50}]", ":2: .*written out.*200 kB", id="a long text"),
        pytest.param("[" * 5000, ":1: .*32 levels of nesting", id="brackets"),
        ("a: &a [1, *a]", "alias lies within"),
        ("a: &a {<<: *a}", "alias lies within"),
        ("a: !!bool maybe", "not valid YAML"),
        ("%YAML 1.9\n---\na: 1", "not valid YAML"),
    ],
)
def test_yaml_past_a_limit_is_refused(write, text, message):
    with pytest.raises(InputError, match=f"suite.yaml.*{message}"):
        YamlFile.read(write("suite.yaml", text))


def test_yaml_within_the_limits_keeps_its_aliases_and_merge_keys(write):
    text = "a: &a {x: 1}\nb: {<<: *a, y: 2}\nc: &a [3]\nd: *a\ne: " + "[" * 31 + "]" * 31
    with pytest.warns(match="duplicate anchor"):
        data = YamlFile.read(write("suite.yaml", text)).data
    assert data["b"] == {"x": 1, "y": 2}
    assert data["d"] == [3]


@pytest.mark.parametrize(
    ("limit", "text", "message"),
    [
        ("IMPORT_BYTES", "ms\n5\n", "has 5 bytes, which is over the limit of 3 bytes"),
        ("IMPORT_LINES", "ms\n5\n5\n5\n", "has 4 lines"),
        ("IMPORT_JSON_VALUES", '{"results": [1, 2, 3]}', "over the limit of 3 JSON values"),
        ("IMPORT_CELLS", '{"ms": 1}\n{"loss": 1}', "over the limit of 3 cells"),
        ("IMPORT_TIMES", "ms\n5\n5\n5\n5\n", "4 times"),
        ("IMPORT_TIMES", "step:99999999999/9 train_time:9ms\n", "over the limit of 3 times"),
        ("IMPORT_PROCESSES", "run,ms\n1,5\n2,5\n3,5\n4,5\n", "over the limit of 3 processes"),
        ("IMPORT_ARMS", "arm,ms\na,5\nb,5\nc,5\nd,5\n", "4 arms"),
    ],
)
def test_an_import_past_a_limit_is_refused(write, tmp_path, monkeypatch, limit, text, message):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InputError, match=f"log: .*{message}"):
        import_files([write("log", text)], tmp_path / "out")


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="pipe: is not a plain file"):
        import_files([tmp_path / "pipe"], tmp_path / "out")


@pytest.mark.parametrize(("size", "message"), [(10**9, "2-1.jsonl cannot be read: it has 1 GB"), (10**10, "of 4 GB")])
def test_a_huge_log_is_damage_and_is_not_read(tmp_path, size, message):
    os.truncate(next(write_run(tmp_path, Side("a"), Side("b"), rounds=3).glob("cases/*/*/trials/2-1.jsonl")), size)
    assert message in audited(tmp_path).runs[0].cases[0].damage[0]


def test_a_run_of_too_many_cases_is_refused(tmp_path):
    manifest = write_run(tmp_path, Side("a"), rounds=1) / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"cases": [{}] * (limits.RUN_CASES + 1)}))
    with pytest.raises(InputError, match="laptop/suite: has 10,001 cases"):
        audited(tmp_path)


def test_the_docs_state_every_limit():
    stated = re.findall(r"^\|[^|]+\| ([\d,]+(?: \w?B)?) \|", (ROOT / "docs/limits.md").read_text(), re.MULTILINE)
    known = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert {limits.size(value) if "BYTES" in name else f"{value:,}" for name, value in known.items()} <= set(stated)
