"""The rules' page of the manual, from their docstrings: python -m fairstep.audit.reference > docs/rules.md"""

from fairstep.audit.registry import Rule, all_rules

_SUBJECTS = {
    "case": "each workload as a whole, with all its variants",
    "arm": "each variant by itself",
    "comparison": "each comparison of two variants",
}


def explained(rule: Rule) -> str:
    waiver = "" if rule.waivable else " It cannot be waived."
    return f"{rule.explanation}\n\nThis rule is applied to {_SUBJECTS[rule.scope]}.{waiver}"


def reference() -> str:
    head = (
        "# Audit rules\n\n"
        "<!-- Generated: python -m fairstep.audit.reference > docs/rules.md -->\n"
        "A rule is one check that Fairstep makes of its measurements. Each rule below opens with what should be "
        "true, and\n"
        "then says when the rule warns and when it fails. A variant, or side, is one entry of `arms` in the suite "
        "file,\n"
        "and Fairstep times each variant in several fresh processes. [The glossary](glossary.md) explains the other\n"
        "terms, and [the audit](audit.md) says how to read a finding. `fairstep audit --explain RULE` prints the "
        "text of\n"
        "one rule.\n"
    )
    return "\n".join([head, *(f"## {rule.name}\n\n{explained(rule)}\n" for rule in all_rules())])


if __name__ == "__main__":
    print(reference(), end="")
