"""A stand-in for gcloud, whose machines are an sshd on loopback. It knows no cloud.

It refuses any command, flag or choice that the real one's reference lacks. The folder in STAND_IN_CLOUD holds
that reference, a test's `scenario.json`, the machines, and a log of every call.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from services import sshd
from services.processes import kill_tree, wait_until

_NO_LOGIN = "You do not currently have an active account selected.\nPlease run:\n\n  $ gcloud auth login"
_QUOTA = """Could not fetch resource:
 - Quota 'NVIDIA_A100_GPUS' exceeded.  Limit: 0.0 in region {region}.
\tmetric name = compute.googleapis.com/nvidia_a100_gpus"""
_STOCK_OUT = """Could not fetch resource:
---
code: ZONE_RESOURCE_POOL_EXHAUSTED
message: The zone 'projects/{project}/zones/{zone}' does not have enough
  resources available to fulfill the request.  Try a different zone, or try again
  later."""
_GONE = "Could not fetch resource:\n - The resource 'projects/{project}/zones/{zone}/instances/{name}' was not found"

_SSH_FAILED = """
Recommendation: To check for possible causes of SSH connectivity issues and get
recommendations, rerun the ssh command with the --troubleshoot option.

{again}

Or, to investigate an IAP tunneling issue:

{again} --tunnel-through-iap

ERROR: (gcloud.compute.ssh) [/usr/bin/ssh] exited with return code [255]."""


class Cloud:
    def __init__(self, folder):
        self.folder = Path(folder)
        (self.folder / "machines").mkdir(exist_ok=True)

    @property
    def scenario(self):
        file = self.folder / "scenario.json"
        return json.loads(file.read_text()) if file.exists() else {}

    def arrange(self, **scenario):
        (self.folder / "scenario.json").write_text(json.dumps(scenario))

    def machines(self):
        return {file.name: json.loads(file.read_text()) for file in (self.folder / "machines").iterdir()}

    def keep(self, name, **machine):
        (self.folder / "next").write_text(json.dumps(machine))
        (self.folder / "next").replace(self.folder / "machines" / name)

    def remove(self, name):
        if pid := self.machines()[name].get("pid"):
            kill_tree(pid)
        (self.folder / "machines" / name).unlink()

    def preempt(self):
        (self.folder / "preempted").write_text("\n".join(self.machines()))
        for name in self.machines():
            self.remove(name)

    def calls(self, command=None):
        file = self.folder / "calls.jsonl"
        calls = map(json.loads, file.read_text().splitlines() if file.exists() else [])
        return [call for call in calls if command in (None, call["command"])]


def parse(reference, arguments):
    """The command, its names and its flags."""
    node, known, words, rest = reference, dict(reference["flags"]), [], list(arguments)
    while node["commands"]:
        if not rest or rest[0] not in node["commands"]:
            sys.exit(f"ERROR: (gcloud) Invalid choice: {rest[:1]}.")
        words.append(rest.pop(0))
        node = node["commands"][words[-1]]
        known |= node["flags"]
    known |= {f"--no-{flag[2:]}": "bool" for flag, kind in known.items() if kind == "bool"}
    flags = {}
    for flag, equals, value in (word.partition("=") for word in rest if word.startswith("-")):
        kind = known.get(flag)
        if kind is None or (kind == "bool") == bool(equals) or (isinstance(kind, list) and value not in kind):
            sys.exit(f"ERROR: (gcloud) unrecognized arguments: {flag}{equals}{value}")
        flags[flag[2:]] = [*flags.get("ssh-flag", []), value] if flag == "--ssh-flag" else value
    return " ".join(words[1:]), [word for word in rest if not word.startswith("-")], flags


def main(cloud, arguments):
    command, names, flags = parse(json.loads((cloud.folder / "reference.json").read_text()), arguments)
    with (cloud.folder / "calls.jsonl").open("a") as log:
        log.write(json.dumps({"command": command, "names": names, "flags": flags}) + "\n")
    name, zone, scenario = "".join(names).rpartition("@")[2], flags.get("zone", ""), cloud.scenario

    def fail(message):
        said = message.format(project=flags["project"], zone=zone, region=zone[:-2], name=name)
        sys.exit(f"ERROR: (gcloud.compute.{command.replace(' ', '.')}) {said}")

    if scenario.get("logged_out"):
        fail(_NO_LOGIN)
    machine = cloud.machines().get(name)
    if names and command != "instances create" and (machine is None or machine["zone"] != zone):
        fail(_GONE)
    match command:
        case "instances list":
            if problem := scenario.get("unlisted"):
                print(f"WARNING: Some requests did not succeed.\n - {problem}", file=sys.stderr)
            listed = cloud.machines().items()
            print(json.dumps([{"name": n, "zone": f"zones/{m['zone']}", "labels": m["labels"]} for n, m in listed]))
        case "instances create":
            if scenario.get("no_quota"):
                fail(_QUOTA)
            if zone in scenario.get("sold_out", []):
                fail(_STOCK_OUT)
            if any("=" not in item for item in flags["metadata"].split(",")):
                fail("argument --metadata: Bad syntax for dict arg")
            wait_until(lambda: not cloud.scenario.get("creating"), "the test to let the machine be made")
            labels = dict(label.split("=") for label in flags["labels"].split(","))
            cloud.keep(name, zone=zone, labels=labels, boots_in=scenario.get("boots_in", 0))
            if scenario.get("answer_lost"):
                fail("There was a problem refreshing the connection.")
        case "instances describe":
            print(json.dumps({"status": "RUNNING"}))
        case "instances delete":
            if len(cloud.calls(command)) <= scenario.get("failed_deletions", 0):
                fail("Internal error. Please try again.")
            cloud.remove(name)
        case "operations list":
            file = cloud.folder / "preempted"
            preempted = file.read_text().split() if file.exists() else []
            pattern = flags["filter"].rpartition("targetLink~")[2]
            print(json.dumps([{"name": "event"} for one in preempted if re.search(pattern, f"instances/{one}")]))
        case "ssh":
            if machine["boots_in"]:  # Nothing listens yet, so the real ssh is really refused.
                cloud.keep(name, **machine | {"boots_in": machine["boots_in"] - 1})
            elif "pid" not in machine:
                cloud.keep(name, **machine, pid=sshd.start(cloud.folder / "sshd").pid)
            config = str(cloud.folder / "sshd/ssh_config")
            options = list(flags["ssh-flag"])
            if scenario.get("wrong_key"):
                options.append("-oPubkeyAuthentication=no")
            status = subprocess.call(["ssh", "-T", "-F", config, *options, name, "--", *flags["command"].split(" ")])
            if status == 255:
                again = f"gcloud compute ssh {name} --project={flags['project']} --zone={zone} --troubleshoot"
                print(_SSH_FAILED.format(again=again), file=sys.stderr)
            sys.exit(status)
        case _:
            fail("The stand-in does not do this.")


if __name__ == "__main__":
    main(Cloud(os.environ["STAND_IN_CLOUD"]), sys.argv[1:])
