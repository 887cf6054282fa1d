"""A program that speaks the worker protocol, with the quirk that its argument names. A step is a nap."""

import json
import os
import signal
import socket
import sys
import time

quirk = sys.argv[1]
channel = socket.socket(fileno=int(os.environ["FAIRSTEP_CHANNEL"]))

if quirk == "daemon" and os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        os.execvp("sleep", [sys.argv[2], "600"])
    os._exit(0)
if quirk == "daemon":
    os.wait()


def step():
    began = time.perf_counter_ns()
    time.sleep(0.002)
    spent_ns = time.perf_counter_ns() - began
    return {"hides": spent_ns // 3, "seconds": spent_ns / 1e9, "microseconds": spent_ns // 1000}.get(quirk, spent_ns)


def run(steps):
    if quirk == "exits":
        sys.exit(3)
    if quirk == "killed":  # As the kernel does when memory runs out.
        os.kill(os.getpid(), signal.SIGKILL)
    if quirk == "hangs":
        print("waiting for ever", flush=True)
        signal.pause()
    if quirk == "floods":
        sys.stdout.writelines(["spam " * 200_000] * steps + ["the end"])
        sys.stdout.flush()
    steps = 1 if quirk == "short" else steps
    items = {} if quirk == "no-items" else {"items": [8 if quirk == "more" else 4] * steps}
    return {"step_ns": [step() for _ in range(steps)], "loss": [1.0] * steps, "threads": 1, **items}


for request in map(json.loads, channel.makefile()):
    reply = run(request["steps"]) if request["op"] == "run" else {}
    if quirk == "bad-memory" and request["op"] == "memory":
        reply = {"peak_bytes": "much"}
    channel.sendall({"garbage": b"ready!", "list": b"[]"}.get(quirk, json.dumps(reply).encode()) + b"\n")
