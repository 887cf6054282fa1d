"""A real sshd on loopback, which lets in one key as the present user."""

import getpass
import json
import os
import subprocess
from pathlib import Path

from services.processes import free_port, listens, program, wait_until

PASSED_ON = ("SSL_CERT", "DOCKER_HOST", "FAIRSTEP_HOST_LOCK")


def configure(folder, cache):
    """`folder/ssh_config` then names it `lab`. Its sessions use `cache`, so that nothing is downloaded twice."""
    folder.mkdir(parents=True, exist_ok=True)
    for key in ("host_key", "user_key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    port = free_port()
    (folder / "port").write_text(str(port))
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}")
    passed = {name: value for name, value in os.environ.items() if name.startswith(PASSED_ON)}
    variables = " ".join(json.dumps(f"{k}={v}") for k, v in (passed | {"FAIRSTEP_CACHE": cache}).items())
    (folder / "sshd_config").write_text(f"""
ListenAddress 127.0.0.1:{port}
HostKey "{folder}/host_key"
AuthorizedKeysFile "{folder}/user_key.pub"
AuthenticationMethods publickey
AllowUsers {getpass.getuser()}
StrictModes no
PidFile none
SetEnv {variables}
""")
    (folder / "ssh_config").write_text(f"""
Host *
  HostName 127.0.0.1
  Port {port}
  IdentityFile "{folder}/user_key"
  IdentitiesOnly yes
  UserKnownHostsFile "{folder}/known_hosts"
""")


def start(folder):
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    command = [program("sshd"), "-D", "-f", folder / "sshd_config", "-E", folder / "sshd.log"]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    server = subprocess.Popen(command, start_new_session=True, **quiet)
    wait_until(lambda: listens(int((folder / "port").read_text())), "sshd", 20)
    return server
