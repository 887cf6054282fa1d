"""nanoGPT's console log. Each line has the time of one iteration, which holds any evaluation just before it."""

import re

from fairstep.imports.found import Found, finite
from fairstep.records.imported import Process, Source

NAME = "nanoGPT"
_NOTE = "It logs only some iterations. On a GPU it waits for the device in just those, which then carry others' time."


def read(text: str, name: str, unit: str | None) -> list[Found] | None:
    lines = re.findall(r"\biter (\d+): loss (\S+), time ([\d.]+)ms", text)
    if not lines:
        return None
    numbers = [int(number) for number, _, _ in lines]
    if numbers != sorted(set(numbers)):
        raise ValueError("its iterations start again, so it holds several runs. Give each a file of its own.")
    evaluated = set(re.findall(r"\bstep (\d+): train loss", text))
    evaluation_s = [float(ms) / 1e3 for number, _, ms in lines if number in evaluated]
    warmup_s = [float(ms) / 1e3 for number, _, ms in lines[:1] if number not in evaluated]
    if not (counted := [(loss, float(ms) / 1e3) for number, loss, ms in lines[1:] if number not in evaluated]):
        raise ValueError("it holds no timings but of its first iteration and of evaluations.")
    tokens = re.search(r"tokens per iteration will be: ([\d,]+)", text)
    process = Process(
        seconds=[seconds for _, seconds in counted],
        items=[float(tokens[1].replace(",", ""))] * len(counted) if tokens else None,
        loss=[finite(loss) for loss, _ in counted],
        warmup_s=warmup_s,
        evaluation_s=evaluation_s,
    )
    sampled = len(numbers) > 1 and numbers[1] - numbers[0] > 1
    source = Source(timed="step", unit="tokens" if tokens else "steps", note=_NOTE if sampled else None)
    return [Found(NAME, source, [process])]
