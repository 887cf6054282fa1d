"""Ways to spoil a finished run. Each takes its folder, and returns the file that the audit has to name."""

import json
import re

from fairstep.files import file_digest, tree_digests
from fairstep.records.model import OWN_CHECKSUM, own_checksum


def _trial(run):
    return sorted(path for path in run.glob("cases/*/*/trials/*.jsonl") if b'"timed"' in path.read_bytes())[-1]


def _resealed(run, attempt):
    """As a forger would."""
    record = json.loads((attempt / "attempt.json").read_text())
    record["checksums"] = {name: digest for name, digest in tree_digests(attempt).items() if name != "attempt.json"}
    (attempt / "attempt.json").write_text(json.dumps(record))
    manifest = json.loads((run / "manifest.json").read_text())
    manifest["checksums"] = {name: file_digest(run / name) for name in manifest["checksums"] if (run / name).exists()}
    (run / "manifest.json").write_text(json.dumps(manifest | {OWN_CHECKSUM: own_checksum(manifest)}))
    return attempt.name


def change_one_byte(run):
    content = bytearray((trial := _trial(run)).read_bytes())
    place = re.search(rb'"timed".*?"step_ns":\[\d', content).end()
    content[place] = ord("1") if content[place] != ord("1") else ord("2")
    trial.write_bytes(content)
    return trial.name


def remove_a_trial(run):
    (trial := _trial(run)).unlink()
    return trial.name


def add_a_trial(run):
    _trial(run).with_name("extra.jsonl").write_bytes(_trial(run).read_bytes())
    return "extra.jsonl"


def remove_a_trial_and_reseal(run):
    (trial := _trial(run)).unlink()
    return _resealed(run, trial.parents[1])


TAMPERINGS = [
    (44, "A trial removed", "intact-logs", remove_a_trial),
    (44, "A trial removed, and the checksums rewritten", "complete-logs", remove_a_trial_and_reseal),
    (45, "One byte changed", "intact-logs", change_one_byte),
    (45, "A trial added", "intact-logs", add_a_trial),
]
