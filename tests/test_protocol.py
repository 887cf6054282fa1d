"""The types of the worker protocol, and what they are on the wire."""

import dataclasses
import json
import re
import subprocess
import sys

import pytest
from conftest import ROOT

from fairstep import protocol
from fairstep.protocol import FileWatch, RunSteps, Setup, Start, decode_request, encode_request

START = Start(
    file="a.py",
    function="build",
    params={"text": "a.txt"},
    paths=["text"],
    seed=3,
    setup=Setup(dtype="bf16"),
    watch=FileWatch("log", [], ["data"]),
)
ON_THE_WIRE = [
    (RunSteps(5), {"op": "run", "steps": 5, "split": False}),
    (RunSteps(5, True, room_bytes=9), {"op": "run", "steps": 5, "split": True, "room_bytes": 9}),
    (protocol.ReadMemory(), {"op": "memory"}),
    (protocol.HeatDevice(2.0), {"op": "soak", "seconds": 2.0}),
    (protocol.TimeChore("checkpoint"), {"op": "chore", "chore": "checkpoint"}),
    (protocol.TakeCensus(), {"op": "census"}),
    (protocol.Inspect(), {"op": "inspect"}),
    (protocol.ReplaySteps(6), {"op": "replay", "steps": 6}),
    (protocol.TraceSteps(5), {"op": "trace", "steps": 5}),
    (protocol.SaveWeights(), {"op": "save"}),
    (protocol.Evaluate("w.pt"), {"op": "evaluate", "weights": "w.pt"}),
    (protocol.FindStray(), {"op": "stray"}),
    (protocol.ImportTorch(), {"op": "import"}),
    (protocol.TakeProbe(2), {"op": "probe", "threads": 2, "device": "cpu", "cache_bytes": None}),
]
USES = """
from fairstep.protocol import Reply, Request, RunSteps, Seconds, Setup, TakeCensus

def ask(request: Request[Reply]) -> Reply:
    raise NotImplementedError

ask(RunSteps(steps=1)).step_ns
ask(RunSteps(stpes=1))  # wrong
ask(RunSteps(1)).steps_ns  # wrong
RunSteps(1).splt  # wrong
Seconds(second=1.0)  # wrong
Setup(dytpe="bf16")  # wrong
ask(TakeCensus()).flops  # wrong: there may be none
"""


@pytest.mark.parametrize(("typed", "sent"), ON_THE_WIRE, ids=[sent["op"] for _, sent in ON_THE_WIRE])
def test_a_request_is_sent_as_the_docs_give_it(typed, sent):
    assert json.loads(encode_request(typed)) == sent
    assert decode_request(json.dumps(sent)) == typed


def test_a_start_arrives_whole():
    assert json.loads(encode_request(START))["setup"]["dtype"] == "bf16"
    assert decode_request(encode_request(START)) == START


def test_an_unknown_request_is_named():
    with pytest.raises(RuntimeError, match="'dance' is not a request"):
        decode_request('{"op": "dance"}')


def test_the_docs_have_every_request_and_capability():
    docs = (ROOT / "docs/protocol.md").read_text()
    assert set(re.findall(r'"op": "(\w+)"', docs)) == {kind.op for kind in protocol.Request.__subclasses__()}
    capabilities = {field.name for field in dataclasses.fields(protocol.Capabilities)}
    assert set(re.findall(r"^\| `(\w+)` \|", docs, re.MULTILINE)) == capabilities


def test_a_worker_can_import_it_with_the_standard_library_alone():
    code = f"import sys; sys.path.append({str(ROOT / 'src')!r}); import fairstep.protocol"
    subprocess.run([sys.executable, "-I", "-S", "-c", code], check=True)


@pytest.mark.long
def test_mypy_rejects_a_misspelt_field_of_a_request_or_a_reply(write, tmp_path):
    (tmp_path / "fairstep").mkdir()
    for name in ("protocol.py", "observations.py"):  # Without the package around them, which takes long to check.
        (tmp_path / "fairstep" / name).symlink_to(ROOT / "src/fairstep" / name)
    write("fairstep/__init__.py", "")
    command = [sys.executable, "-m", "mypy", "--strict", write("uses.py", USES).name]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    refused = {int(number) for number in re.findall(r"^uses.py:(\d+): error", said, re.MULTILINE)}
    assert refused == {number for number, line in enumerate(USES.splitlines(), 1) if "# wrong" in line}


@pytest.mark.parametrize("capability", ["takes_turns", "times_steps"])
def test_a_program_cannot_lack_what_only_a_log_can(capability):
    lacking = protocol.Capabilities(**{capability: False})
    with pytest.raises(ValueError, match="only an imported log"):
        protocol.Started(capabilities=lacking, parameters=0, unit="steps", epoch_items=None, optimizer="")
