"""pyperf's JSON. Its values are already for one loop, and a run without any only calibrated."""

from fairstep import limits
from fairstep.imports.found import Found, noted, require_few
from fairstep.imports.log import Log
from fairstep.records.imported import LogOrigin, Process

NAME = "pyperf"
_NOTE = "'values' was read in seconds, each as the time of one call."


def read(log: Log) -> list[Found] | None:
    data = log.json
    if not (isinstance(benchmarks := data.get("benchmarks"), list) and all("runs" in one for one in benchmarks)):
        return None
    require_few(sum(len(benchmark["runs"]) for benchmark in benchmarks), limits.IMPORT_PROCESSES, "processes")
    found, other_units = [], set()
    for benchmark in benchmarks:
        metadata = data.get("metadata", {}) | benchmark.get("metadata", {})
        if metadata.get("unit", "second") != "second":
            other_units.add(f"{metadata['unit']}s")
            continue
        processes = [
            Process(seconds=run["values"], warmup_s=[seconds for _, seconds in run.get("warmups", [])])
            for run in benchmark["runs"]
            if run.get("values")
        ]
        calibrating = sum(len(run.get("warmups", [])) for run in benchmark["runs"] if not run.get("values"))
        python = f"Python {metadata['python_version']}." if "python_version" in metadata else None
        origin = LogOrigin(
            timed="call", unit="calls", hardware=metadata.get("cpu_model_name"), note=_NOTE, warmups=calibrating
        )
        found.append(Found(str(metadata.get("name", log.name)), noted(origin, python), processes))
    if other_units and not found:
        raise ValueError(f"it holds no timings: its values are {' and '.join(sorted(other_units))}.")
    return found
