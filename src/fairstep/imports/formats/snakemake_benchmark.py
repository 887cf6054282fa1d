"""The file of Snakemake's `benchmark:` directive: a whole job on each row."""

import csv
import json

from fairstep.imports.found import Found
from fairstep.records.imported import Process, Source

NAME = "Snakemake benchmark"


def read(text: str, name: str, unit: str | None) -> list[Found] | None:
    lines = [line for line in text.splitlines() if line.strip()]
    if lines and lines[0].split("\t")[:2] == ["s", "h:m:s"]:
        rows = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    elif lines and lines[0].startswith('{"') and '"h:m:s"' in lines[0]:
        rows = [json.loads(line) for line in lines]
    else:
        return None
    if not rows:
        raise ValueError("it holds no timings, only its heading.")
    if any(float(row["s"]) == 0 for row in rows):
        raise ValueError("a job in it was too short for Snakemake to time.")
    processes = [Process(seconds=[float(row["s"])]) for row in rows]
    return [Found("job", Source(timed="job", unit="jobs"), processes)]
