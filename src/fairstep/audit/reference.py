"""The rules' page of the manual, from their docstrings: python -m fairstep.audit.reference > docs/rules.md"""

from fairstep.audit.registry import Rule, all_rules

_SUBJECTS = {"case": "each case", "arm": "each arm", "comparison": "each comparison"}


def explained(rule: Rule) -> str:
    waiver = "" if rule.waivable else " It cannot be waived."
    return f"{rule.explanation}\n\nIt judges {_SUBJECTS[rule.scope]}.{waiver}"


def reference() -> str:
    head = (
        "# Audit rules\n\n"
        "<!-- Generated: python -m fairstep.audit.reference > docs/rules.md -->\n"
        "`fairstep audit --explain RULE` prints the same text. [The audit](audit.md) says how to read a finding.\n"
    )
    return "\n".join([head, *(f"## {rule.name}\n\n{explained(rule)}\n" for rule in all_rules())])


if __name__ == "__main__":
    print(reference(), end="")
