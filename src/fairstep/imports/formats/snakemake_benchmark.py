"""The file of Snakemake's `benchmark:` directive: a whole job on each row."""

from fairstep import limits
from fairstep.imports.found import Found, require_few
from fairstep.imports.log import Log
from fairstep.imports.tabular.objects import parsed
from fairstep.records.imported import LogOrigin, Process

NAME = "Snakemake benchmark"
_ORIGIN = LogOrigin(timed="job", unit="jobs", note="'s' was read in seconds, as the time of one job.")


def read(log: Log) -> list[Found] | None:
    first = log.text.lstrip().partition("\n")[0]
    is_table = first.split("\t", 2)[:2] == ["s", "h:m:s"]
    if not (is_table or (first.startswith('{"') and '"h:m:s"' in first)):
        return None
    rows = [line for line in log.text.split("\n") if line.strip()][is_table:]
    require_few(len(rows), limits.IMPORT_PROCESSES, "processes")
    seconds = [float(row.partition("\t")[0] if is_table else parsed(row)["s"]) for row in rows]
    if not rows:
        raise ValueError("it holds no timings, only its heading.")
    if 0 in seconds:
        raise ValueError("a job in it was too short for Snakemake to time.")
    return [Found("job", _ORIGIN, [Process(seconds=[one]) for one in seconds])]
