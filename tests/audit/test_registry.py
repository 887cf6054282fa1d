"""How rules are found."""

import pytest
from made_up import HOST, Side, audited, write_run

from fairstep.audit import registry, rules


@pytest.mark.parametrize(("memory_bytes", "outcome"), [(2**33, "pass"), (2**29, "warn")])
def test_a_new_rule_is_one_file(add_example, tmp_path, memory_bytes, outcome):
    add_example("A rule", rules)
    write_run(tmp_path, Side("a"), facts=HOST.model_copy(update={"memory_bytes": memory_bytes}))
    try:
        findings = audited(tmp_path).findings
    finally:
        registry._RULES.pop("fits-in-memory", None)
    assert [finding.judgement.outcome for finding in findings if finding.rule == "fits-in-memory"] == [outcome]


def test_a_rule_that_needs_a_model_is_not_given_an_imported_log(add_example, fairstep, write, tmp_path):
    add_example("A rule", rules)
    try:
        fairstep("import", write("steps.csv", "step,step_ms\n1,10\n2,11\n3,10\n"), "--out", tmp_path / "out")
        results = audited(tmp_path / "out")
    finally:
        registry._RULES.pop("fits-in-memory", None)
    assert results.measurements[0].capabilities.has_model
    assert "fits-in-memory" not in {finding.rule for finding in results.findings}
