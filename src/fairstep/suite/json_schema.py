"""The JSON Schema of a suite, for editors. It has the keys of schema.py, and the manual's words for them.

python -m fairstep.suite.json_schema docs > workflow/starter/suite.schema.json
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from fairstep.suite.schema import Suite

_DESCRIBED_IN = {
    "Suite": ("suites.md", "Top level"),
    "WorkloadEntry": ("suites.md", "A workload"),
    "ArmEntry": ("suites.md", "An arm"),
    "TargetEntry": ("targets.md", "The keys"),
    "GridEntry": ("suites.md", "An arm"),
    "TuneEntry": ("suites.md", "An arm"),
    "ProjectionEntry": ("suites.md", "A projection"),
    "HostEntry": ("remote.md", None),
}


def suite_schema(manual: Path) -> str:
    schema = Suite.model_json_schema()
    for name, section in {"Suite": schema, **schema["$defs"]}.items():
        meanings = _meanings(manual, *_DESCRIBED_IN[name]) if name in _DESCRIBED_IN else {}
        for key, field in section.get("properties", {}).items():
            _tidy(field, meanings.get(key), is_required=key in section.get("required", ()))
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Fairstep suite"}
    return json.dumps(head | schema | head, indent=1, ensure_ascii=False) + "\n"


def _tidy(field: dict[str, Any], meaning: str | None, is_required: bool) -> None:
    field.pop("title", None)
    if not field.get("default") or isinstance(field["default"], list):
        field.pop("default", None)
    if not is_required and {"type": "null"} not in field.get("anyOf", ()):  # A key left empty is a key left out.
        kind = {key: field.pop(key) for key in list(field) if key != "default"}
        field["anyOf"] = [*kind.get("anyOf", [kind]), {"type": "null"}]
    if meaning:
        field["description"] = meaning


def _meanings(manual: Path, page: str, heading: str | None) -> dict[str, str]:
    """By the keys in the first cell of each row of a table, the last cell."""
    text = (manual / page).read_text(encoding="utf-8")
    if heading:
        text = text.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    rows = (re.split(r" \|(?= )", line.strip("| ")) for line in text.splitlines() if line.startswith("| `"))
    return {key: _unlinked(row[-1].strip()) for row in rows for key in re.findall(r"`(\w+)`", row[0])}


def _unlinked(markdown: str) -> str:
    return re.sub(r"\[([^\[\]]+)\]\(.+?\)", r"\1", markdown)


if __name__ == "__main__":
    sys.stdout.write(suite_schema(Path(sys.argv[1])))
