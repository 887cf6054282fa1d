"""Rules and the analysis ask what an arm can do, and never what kind of program or log it is."""

import ast
import re
from dataclasses import fields
from typing import get_args

import pytest
from made_up import Side, audited, write_run

from fairstep.audit.registry import NEITHER, Judgement, Rule
from fairstep.paths import PACKAGE
from fairstep.protocol import Capabilities
from fairstep.records.capabilities import Capability

KINDS = re.compile(r"(\.mode|\.path)\b.*'native'|'native'.*(\.mode|\.path)\b|\.kind\b.*'(kernel|model)'")


def kind_tests(code):
    found = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Attribute) and node.attr in ("imported", "is_kernel"):
            found.append(node)
        if isinstance(node, ast.Compare) and KINDS.search(ast.unparse(node)):
            found.append(node)
        found += [one for one in taken_as_true_or_false(node) if getattr(one, "attr", None) in ("command", "origins")]
    return list(map(ast.unparse, found))


def taken_as_true_or_false(node):
    match node:
        case ast.If(test=test) | ast.IfExp(test=test) | ast.UnaryOp(op=ast.Not(), operand=test):
            return [test]
        case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot()]):
            return [left]
        case ast.BoolOp(op=ast.Or(), values=[_, ast.List()]):  # This only supplies a default.
            return []
        case ast.BoolOp(values=values) | ast.comprehension(ifs=values):
            return values
        case ast.Call(func=ast.Name(id="any" | "all" | "bool"), args=[argument]):
            return [getattr(argument, "elt", argument)]
    return []


@pytest.mark.parametrize("folder", ["analysis", "audit", "report"])
def test_no_code_asks_for_a_kind(folder):
    files = list((PACKAGE / folder).rglob("*.py"))
    assert files
    assert [f"{file.name}: {test}" for file in files for test in kind_tests(file.read_text("utf-8"))] == []


@pytest.mark.parametrize(
    "code",
    [
        "m.arm.mode != 'native'",
        "'native' in (a.mode, b.mode)",
        "ready.kind == 'kernel'",
        "log.imported",
        "probe and not m.arm.command",
        "m.arm.command is None",
        "any(side.arm.command for side in sides)",
    ],
)
def test_a_question_about_a_kind_is_found(code):
    assert kind_tests(code)


def test_a_program_in_torch_that_cannot_be_inspected_is_not_called_native(tmp_path):
    capabilities = {"has_model": True, "uses_torch": True, "fairstep_clock": True}
    results = audited(write_run(tmp_path, Side("own", seen=None, ready={"capabilities": capabilities})))
    said = {finding.rule: finding.judgement.evidence for finding in results.findings}
    assert said["denormals"].startswith("It runs a program of its own")


def test_a_rule_can_need_any_capability():
    assert set(get_args(Capability)) == {field.name for field in fields(Capabilities)}


def test_a_rule_applies_only_where_every_arm_has_what_it_needs(tmp_path):
    results = audited(write_run(tmp_path, Side("torch"), Side("native", declared={"mode": "native"})))
    said = Judgement("pass", "It was asked.")
    rule = Rule(
        "any", "arm", lambda _: said, NEITHER, "it is asked", waivable=True, needs=["inspectable"], needs_times=True
    )
    assert [rule.check(m) for m in results.measurements] == [said, None]
    assert rule.check(results.claims[0].comparison) is None
    assert rule.check(results.runs[0].cases[0]) is None
