"""`hyperfine --export-json`: whole commands, each run in a process of its own."""

from fairstep import limits
from fairstep.imports.found import Found, require_few
from fairstep.imports.log import Log
from fairstep.records.imported import LogOrigin, Process

NAME = "hyperfine"
_ORIGIN = LogOrigin(timed="job", unit="jobs", note="'times' was read in seconds, each as the time of one job.")


def read(log: Log) -> list[Found] | None:
    results = log.json.get("results")
    if not (isinstance(results, list) and results and all(isinstance(r, dict) and "command" in r for r in results)):
        return None
    require_few(sum(len(result["times"]) for result in results), limits.IMPORT_PROCESSES, "processes")
    found = []
    for result in results:
        if failed := [code for code in result.get("exit_codes") or [] if code != 0]:
            raise ValueError(f"'{result['command']}' failed in {len(failed)} of its runs, so its times mean nothing.")
        processes = [Process(seconds=[seconds]) for seconds in result["times"]]
        found.append(Found("command", _ORIGIN, processes, str(result["command"])))
    return found
