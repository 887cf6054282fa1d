"""Spoils runs and files at random, and says what must hold however they are spoilt.

benchmarks/robustness/fuzz.py runs it long.
"""

import contextlib
import functools
import io
import json
import re
import shutil
import warnings
from collections import defaultdict

import writers
from made_up import Side, census, describe, write_run
from pydantic import TypeAdapter

from fairstep.audit.results import audit_runs
from fairstep.errors import InputError
from fairstep.files import file_digest
from fairstep.imports.importing import import_files
from fairstep.records import model
from fairstep.records.blocks import Blocks
from fairstep.records.imported import STEPS, Imported, Process
from fairstep.records.plausible import check_blocks, checked
from fairstep.records.reading import read_runs
from fairstep.report.outputs.summary_csv import summary_csv
from fairstep.report.outputs.summary_json import summary_json
from fairstep.report.outputs.terminal import print_audit
from fairstep.yamlfile import YamlFile

LOGS = [
    "arm,run,step,step_ms,tokens,loss,phase\n"
    + "".join(f"{arm},{run},{n},4{n}.{run},4096,9.{9 - n},train\n" for arm in "ab" for run in "123" for n in (1, 3)),
    "Times\n\nStep;Elapsed (s);Batch size\n" + "".join(f"{10 * n};{n * n + 9 * n},5;1.024\n" for n in range(16)),
    'epoch\tepoch time\n1\t"2 min"\n2\t1.5 h\nTotal\t9\n',
    "tokens per iteration will be: 16,384\nstep 0: train loss 4.2\n"
    + "".join(f"iter {n}: loss 4.{n}, time 2{n % 3}.5ms, mfu 1%\n" for n in range(0, 150, 10)),
    "|  0  GPU 80GB   On  |\n" + "".join(f"step:{n}/30 train_loss:3.5 train_time:{n * 143}ms\n" for n in range(1, 30)),
    '{"global_step": 9, "log_history": [{"step": 9, "train_runtime": 95.2, "train_samples_per_second": 1.68, '
    '"train_steps_per_second": 0.1, "train_loss": 15.3}]}',
    '{"results": [{"command": "a", "times": [1.1, 1.2, 1], "exit_codes": [0]}, {"command": "b", "times": [2, 3, 2]}]}',
    '{"metadata": {"name": "x", "unit": "second", "cpu_model_name": "c"}, "benchmarks": [{"runs": [{"warmups": '
    '[[1, 0.5]]}, {"values": [1e-6, 2e-6]}, {"values": [1e-6]}, {"values": [3e-6], "warmups": [[8, 0.1]]}]}]}',
    "s\th:m:s\tmax_rss\n10.003\t0:00:10\t4.25\n10.5\t0:00:10\t4.3\n11\t0:00:11\tNA\n",
    '{"s": 1.5, "h:m:s": "0:00:01"}\n{"s": 1.6, "h:m:s": "0:00:01"}\n',
    *writers.SAMPLES.values(),
]
UNCLEAR_LOGS = [
    "step,backend,time,elapsed\n" + "".join(f"{n // 2 * 50},{'ab'[n % 2]},{n % 2 + 1}.5,{n * 9}\n" for n in range(16)),
    "".join(f"2025-01-01 10:00:{n:02} Epoch: [{n // 4}][{n % 4}/4] took {n}.5s, 0:01:{n:02}\n" for n in range(12)),
    "".join(f"Epoch 1: 9%|# | {n}/9 [00:{5 * n:02}<01:00, 4.00it/s]\r" for n in range(10)),
    "0.5\n0.6\n0.5\n",
]
"""These are refused, and each command that the refusal prints is tried."""
SUITE = (
    "%YAML 1.2\n---\na: &x {b: [1, 2.5, !!str c, 2026-01-01], ? d : !!bool true}\ne:\n  - <<: *x\n    f: |\n      g\n"
)
_KINDS = {model.MANIFEST: model.Manifest, model.ATTEMPT: model.Attempt, model.TELEMETRY: model.Sample, STEPS: Process}
_adapter = functools.cache(TypeAdapter)
_NUMBERS = [0, -1, 1, 2, 7, 10**6, 2**62, -(2**62), 10**30, 10**400, 0.5, 1e-30, 1e30, -1e30, 1e308, 5e-324]
_NUMBERS += [float("nan"), float("inf")]
_WORDS = ["", " ", "\n", "a", "b", "../..", "\0", "{x}", "[/]", "native", "compile", "cuda", "cpu", "bf16", "ok"]
_WORDS += ["failed", "skipped", "kernel", "FLOPs", "bytes", "timed", "anchor", "check", "warmup", "train", "split"]


def sound(*folders):
    """The results, or None if all was refused. Either way with no other error, warning or NaN."""
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("error", RuntimeWarning)
        try:
            runs, refused = read_runs(folders)
        except InputError:
            return None
        results = audit_runs(runs, refused)
        json.dumps(json.loads(summary_json(results)), allow_nan=False, ensure_ascii=False).encode()
        summary_csv(results)
        print_audit(results)
    return results


def try_import(content, folder):
    """Whatever is imported must then be read back whole."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "log").write_bytes(content)
    try:
        run = import_files([folder / "log"], folder / "out")
    except InputError:
        return False
    assert not any(log.damage for log in sound(run).runs[0].cases)
    return True


def try_yaml(content, folder):
    (folder / "suite.yaml").write_bytes(content)
    try:
        with warnings.catch_warnings(action="ignore"):
            YamlFile.read(folder / "suite.yaml").describe(["e", 0, "f"], "")
    except InputError:
        return False
    return True


def spoilt_text(text, random):
    parts = re.split(r"(\d+(?:\.\d+)?|\W)", text)
    for _ in range(random.randint(1, 3)):
        numeric = [place for place, part in enumerate(parts) if part[:1].isdigit()]
        if numeric and random.random() < 0.6:
            parts[random.choice(numeric)] = json.dumps(random.choice(_NUMBERS))
        else:
            parts[random.randrange(len(parts))] = random.choice([*_WORDS, *parts, "null", "[]", "{}"])
    return "".join(parts).encode()


def write_varied_runs(folder):
    """Between them they reach nearly every rule."""
    reading = {"clock_mhz": 1400, "power_w": 90, "utilisation": 0.9, "reasons": [], "other_processes": 0}
    gpu = Side(
        "b",
        5,
        declared={"device": "cuda", "mode": "compile"},
        gpu=[model.GpuReading(t_s=0, **reading)],
        census=census(),
        first_ms=900,
        evaluation_s=1,
    )
    cpu = Side("a", census=census(), ready={"epoch_items": 1e6}, rounded_loss=lambda step: 4, evaluation_s=1)
    asked = {
        "projections": [model.ProjectionRequest(workload="toy", items=1e9, chores={"evaluation": {"count": 2}})],
        "prices_per_hour": {"one": 3.0},
        "waivers": [model.Waiver(rule="busy-host", reason="So it is.")],
    }
    cases = []
    for width, side in ((8, gpu), (64, Side("b", 20, declared=gpu.declared))):
        run = write_run(folder, cpu, side, host="one", params={"width": width}, digest=str(width), rounds=3)
        cases += read_runs([run])[0][0].manifest.cases
    describe(run, cases, "one", **asked)
    write_run(folder, cpu, host="two", params={"width": 8}, digest="8", rounds=3)


def spoil(folder, random, reseal=True):
    """Changes fields in the runs under `folder`: each in one place, in one file, or wherever it occurs.

    Mostly it makes many changes, and only such as the reader lets through, so that they reach the analysis.
    """
    files = {path: _load(path) for path in sorted(folder.rglob("*")) if _is_record(path)}
    places = defaultdict(list)
    for path, records in files.items():
        for record in records:
            for name, *place in _places(record, record.get("event", path.name)):
                places[name].append((path, record, *place))
    touched, said, is_subtle = set(), [], random.random() < 0.8
    for name in random.sample(sorted(places), random.randint(1, 40 if is_subtle else 3)):
        one = random.choice(places[name])
        chosen = random.choice([[], [place for place in places[name] if place[0] == one[0]], places[name]])
        change = _change(one[-1], random)
        path, record, parent, key, value = one
        parent[key] = change(value)
        if is_subtle and not _is_valid(record, path):
            parent[key] = value
            continue
        for path, _, parent, key, value in [one, *chosen]:
            if type(value) is type(one[-1]):
                parent[key] = change(value)
                touched.add(path)
        said.append(f"{name} is {one[2][one[3]]!r:.20} in {len(chosen) or 1} places")
    for path in touched:
        path.write_text("".join(json.dumps(record) + "\n" for record in files[path]))
    if reseal:
        for manifest in folder.rglob(model.MANIFEST):
            resealed(manifest.parent)
    return said


def resealed(run):
    """Makes every checksum agree with its file, as a forger would."""
    for path in [*run.glob(f"cases/*/*/{model.ATTEMPT}"), run / model.MANIFEST]:
        record = json.loads(path.read_text())
        if isinstance(record.get("checksums"), dict):
            record["checksums"] = {name: file_digest(path.parent / name) for name in record["checksums"]}
        path.write_text(json.dumps(record | {model.OWN_CHECKSUM: model.own_checksum(record)}))


def _is_record(path):
    return path.suffix == ".jsonl" or path.name in (model.MANIFEST, model.ATTEMPT)


def _load(path):
    return [
        json.loads(text) for text in (path.read_text().splitlines() if path.suffix == ".jsonl" else [path.read_text()])
    ]


def _places(value, name):
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, inner in pairs:
        if key not in ("checksums", "event"):
            yield (own := f"{name}.{key}" if isinstance(value, dict) else f"{name}[]"), value, key, inner
            yield from _places(inner, own)


def _is_valid(record, path):
    kind = Imported if "sources" in record else _KINDS.get(path.name, model.Event)
    try:
        read = _adapter(kind).validate_python(record)
        check_blocks(Blocks.pack([read])) if isinstance(read, model.Block) else checked(read)
    except (ValueError, OverflowError):
        return False
    return True


def _change(example, random):
    """Mostly to a value of the same type, which gets past the reader's first check."""
    number, word = random.choice(_NUMBERS), random.choice(_WORDS)
    if isinstance(example, list):
        changes = [lambda old: [], lambda old: old[:1], lambda old: old * 2, lambda old: old[::-1]]
    elif isinstance(example, dict):
        changes = [lambda old: {}, lambda old: dict(list(old.items())[1:]), lambda old: {word: number}]
    elif isinstance(example, bool):
        changes = [lambda old: not old]
    elif isinstance(example, str):
        changes = [lambda old: word]
    elif example is None:
        changes = [lambda old: word, lambda old: number]
    else:
        changes = [lambda old: number, lambda old: 0, lambda old: -old, lambda old: old * 10**9]
    return random.choice([*changes * 3, lambda old: None])
