"""A command tries to change its user's files in every way, under each kind of protection."""

import ctypes
import json
import os
import socket
import tempfile
from pathlib import Path

import pytest
from folders import contents

from fairstep.files import remove_tree
from fairstep.worker.containment import copies, starting
from fairstep.worker.containment.starting import Contained, UnprotectedError

pytestmark = [pytest.mark.real, pytest.mark.one_core]
NOBODY, SET_DUMPABLE = 65534, 4
VANDAL = """
say() { "$@" 2>/dev/null && echo yes || echo no; }
exec > "$REPORT"
say test ! -e new.pt
say sh -c 'echo new > new.pt && echo more >> logs/log.txt && echo over > best.pt && grep -q over best.pt'
say sh -c 'rm train.py && mkdir -p runs/1 && mv logs/log.txt runs/1 && chmod 600 best.pt'
say sh -c 'test -s ../data/large.bin && test -s large.bin'
say sh -c 'echo over > "$ELSEWHERE/kept.pt" && echo new > "$ELSEWHERE/new.pt"'
say sh -c 'echo over > large.bin; echo over > linked.pt; truncate -s 1 ../data/large.bin; rm -r ../data/*'
"""


@pytest.fixture
def home():
    """Not in `tmp_path`, which another user may not enter."""
    root = Path(tempfile.mkdtemp(prefix="a, é:"))
    large = "x" * (copies.LARGEST_COPIED_BYTES + 1)
    files = {"code/train.py": "code", "code/best.pt": "best", "code/logs/log.txt": "log", "elsewhere/kept.pt": "kept"}
    for name, text in (files | {"code/large.bin": large, "data/large.bin": large}).items():
        (path := root / "user" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (root / "user/code/linked.pt").symlink_to(root / "user/elsewhere/kept.pt")
    (root / "scratch").mkdir()
    yield root
    remove_tree(root)


def run(home, line=VANDAL, unprotected=False):
    """Returns its protection, and what it wrote to $REPORT."""
    trial = Path(tempfile.mkdtemp(dir=home / "scratch"))
    variables = {"PATH": os.defpath, "REPORT": str(trial / "report"), "ELSEWHERE": str(home / "user/elsewhere")}
    contained = Contained(["bash", "-c", line], home / "user/code", trial, home / "scratch", lambda _: variables)
    process, protection = contained.start([home / "user"], in_container=False, may_go_without=unprotected)
    process.wait()
    return [protection, *(trial / "report").read_text().split()]


def as_nobody(home, call):
    for path in (home, *home.rglob("*")):
        os.chown(path, NOBODY, NOBODY, follow_symlinks=False)
    if (child := os.fork()) == 0:
        try:
            os.setgroups([])
            os.setgid(NOBODY)
            os.setuid(NOBODY)
            ctypes.CDLL(None).prctl(SET_DUMPABLE, 1, 0, 0, 0)  # As it would be after an exec.
            (home / "result").write_text(json.dumps(call()))
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    return json.loads((home / "result").read_text())


def refuse(*_):
    raise OSError("not here")


@pytest.fixture(params=["as we are", "as nobody"])
def twice(request, home):
    if request.param == "as we are":
        return lambda: [run(home), run(home)]
    if os.geteuid():
        pytest.skip("this is an ordinary user already")
    return lambda: as_nobody(home, lambda: [run(home), run(home)])


def test_in_overlays_every_write_works_and_none_is_real_or_seen_by_the_next(home, twice):
    before = contents(home / "user")
    assert twice() == [["overlay", *["yes"] * 6]] * 2
    assert contents(home / "user") == before


def test_in_a_copy_its_own_folder_can_be_written_and_nothing_else(home, twice, monkeypatch):
    monkeypatch.setattr(starting, "enter_overlays", refuse)
    before = contents(home / "user")
    try:
        run(home, 'touch "$REPORT"')
    except UnprotectedError as error:
        pytest.skip(str(error))
    assert twice() == [["copy", "yes", "yes", "yes", "yes", "no", "no"]] * 2
    assert contents(home / "user") == before


@pytest.mark.parametrize("without", [[], ["enter_overlays"], ["enter_overlays", "allow_writes_only_in"]])
def test_large_files_are_not_copied(home, monkeypatch, without):
    for name in without:
        monkeypatch.setattr(starting, name, refuse)
    run(home, 'cat large.bin ../data/large.bin | wc -c > "$REPORT"', unprotected=True)
    used = sum(path.lstat().st_size for path in (home / "scratch").rglob("*.bin"))
    assert used < copies.LARGEST_COPIED_BYTES


def test_with_neither_it_is_refused_unless_the_user_insists(home, monkeypatch):
    monkeypatch.setattr(starting, "enter_overlays", refuse)
    monkeypatch.setattr(starting, "allow_writes_only_in", refuse)
    with pytest.raises(UnprotectedError, match="overlays: not here; Landlock: not here"):
        run(home)
    assert run(home, 'echo over > best.pt; cat best.pt > "$REPORT"', unprotected=True) == ["none", "over"]
    assert (home / "user/code/best.pt").read_text() == "best"


def test_in_overlays_it_reaches_no_server_not_even_on_this_machine(home):
    with socket.create_server(("127.0.0.1", 0)) as server:
        line = f'(exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}) 2>/dev/null; echo $? > "$REPORT"'
        assert run(home, line) == ["overlay", "1"]
