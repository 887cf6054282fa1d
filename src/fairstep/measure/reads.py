"""Turns what a case's workers touched into its record of reads, and into each arm's `code`."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fairstep import limits
from fairstep.files import digest_of
from fairstep.measure.touched_files import Touched, is_contained, touched
from fairstep.measure.workers.supervisor import Supervisor
from fairstep.records.model import Arm
from fairstep.records.reads import How, Read, Reads
from fairstep.suite.checkouts import CODE_SUFFIXES
from fairstep.suite.states import States, is_of_a_python, name_of
from fairstep.suite.task import Code, Task

_NAMED_FILES = 10


class CaseReads:
    def __init__(self, task: Task, supervisors: Sequence[Supervisor]) -> None:
        """Once the last trial has ended, and before the supervisors are closed."""
        self._task, self._states = task, States(task.out)
        self._supervisors = supervisors
        self._own = touched(task, task, *supervisors)
        self._variants = {name: touched(task, code, *supervisors) for name, code in task.variants.items()}
        self._written = self._own.written.union(*(seen.written for seen in self._variants.values()))
        self._declared = set(task.declared)

    def record(self, prepared: Sequence[Read]) -> Reads:
        """`prepared` is what `prepare` read. Raises FairstepError if someone has edited a file meanwhile."""
        pairs = [(None, self._own), *self._variants.items()]
        entries = [(arm, seen, how, path) for arm, seen in pairs for how, path in self._undeclared(seen)]
        files, changed = {*prepared, *(self._read(None, "read", path) for path in self._task.counted_as_read)}, set()
        written_in = {path.parent for path in self._written}
        for arm, seen, how, path in entries[: limits.READ_FILES]:
            read = self._read(arm, how, path)
            if read.made and (how in ("looked", "imported") or read.state is None):
                continue  # An output, or a temporary file.
            files.add(read)
            if not _is_storable(path):
                changed.add(read.path)
            elif not read.made and not (how == "listed" and path in written_in) and seen.has_changed(how, path):
                # Native code writes unseen, as torch.save does, so outside a container this may be the trials' doing.
                if how != "listed" and (all(map(is_contained, self._supervisors)) or path.suffix == ".py"):
                    raise self._task.edited(read.path)
                changed.add(read.path)
        heard = [(arm, *found) for arm, seen in pairs for found in sorted(seen.heard_alone().items())]
        heard = [found for found in heard if not _is_our_output(found[1])]
        for arm, path, has_changed in heard[: max(0, limits.READ_FILES - len(entries))]:
            if path not in self._written and _is_storable(path) and self._declared.isdisjoint([path, *path.parents]):
                files.add(read := self._read(arm, "read", path))
                if has_changed:
                    changed.add(read.path)
        ran = [arm for arm in self._task.arms if arm.original in self._variants and self._variants[arm.original].stamps]
        return Reads(
            files=sorted(files, key=lambda read: (read.path, read.how, read.arm or "")),
            unsettled=sorted(changed),
            left_out=max(0, len(entries) - limits.READ_FILES),
            unwatched=[arm.name for arm in self._task.arms if arm.command and not self._variants[arm.original].joined],
            not_from_source={arm.name: names for arm in ran if (names := self._not_from_source(arm))},
        )

    def as_run(self, arm: Arm) -> Arm:
        """With a `code` that rests on what was read, where the plan's rests on what the imports name."""
        if not arm.source or not self._variants[arm.original].stamps:
            return arm
        code, differences = self._task.code_of(arm), []
        rivals = [other for other in self._task.arms if not other.source and other.command == arm.command]
        both = [self._variants[arm.original], *(self._variants.get(other.original, self._own) for other in rivals)]
        keys = {(how, code.original_of(path)) for seen in both for how, path in self._undeclared(seen)}
        for how, path in sorted(keys)[: limits.READ_FILES]:
            copy = code.copy_of(path)
            if is_of_a_python(path):
                continue  # Both sides have the user's virtual environment.
            if how in ("read", "looked") and path.is_dir() and copy.is_dir():
                continue  # A source's copy may be a link where the present folder is none.
            if {path, copy}.isdisjoint(self._written) and self._states.of(how, copy) != self._states.of(how, path):
                differences.append([name_of(path, self._task.folder), self._states.of(how, copy)])
        known = arm.code if arm.command or arm.script else code.other_listed
        return arm.model_copy(update={"code": digest_of([known, differences]) if differences else known})

    def modules(self, arm: Arm | None) -> list[Path]:
        """The Python that the arm read within its own folders. None stands for the workload's own code."""
        code = self._task.code_of(arm) if arm else self._task
        opened = (path for how, path in (self._variants[arm.original] if arm else self._own).stamps if how == "read")
        return sorted(path for path in opened if path.suffix == ".py" and _is_within(path, code))

    def _undeclared(self, seen: Touched) -> list[tuple[How, Path]]:
        return sorted(key for key in seen.stamps if self._declared.isdisjoint([key[1], *key[1].parents]))

    def _read(self, arm: str | None, how: How, path: Path) -> Read:
        original = self._task.variants[arm].original_of(path) if arm else path
        return Read(
            path=_shown(original, self._task),
            how=how,
            state=self._states.of(how, path),
            arm=arm if original != path else None,
            made=path in self._written,
        )

    def _not_from_source(self, arm: Arm) -> list[str]:
        """As happens through an editable install, or an absolute path."""
        code, names = self._task.code_of(arm), []
        for how, path in sorted(self._variants[arm.original].stamps):
            is_given = any(map(path.is_relative_to, self._task.named_paths))
            if how != "read" or is_given or code.original_of(path) != path or code.copy_of(path) == path:
                continue
            present, old = self._states.of(how, path), self._states.of(how, code.copy_of(path))
            if present and present != old and (old or path.suffix in CODE_SUFFIXES):
                names.append(_shown(path, self._task))
        return names[:_NAMED_FILES]


def preparation_reads(task: Task, supervisor: Supervisor) -> list[Read]:
    """What it makes is none of its inputs, and neither is whether that was there yet."""
    seen, states, declared, reads = touched(task, task, supervisor), States(task.out), set(task.declared), []
    for how, path in sorted(seen.stamps):
        is_about_data = how != "read" and not declared.isdisjoint([path, *path.parents])
        if is_about_data or path in seen.written or not _is_storable(path):
            continue
        state = states.of(how, path)
        if not seen.has_changed(how, path):
            reads.append(Read(path=_shown(path, task), how=how, state=state))
        elif path.suffix == ".py":
            raise task.edited(_shown(path, task))
    return reads[: limits.READ_FILES]


def _is_within(path: Path, code: Code) -> bool:
    return any(map(path.is_relative_to, code.folders))


def _is_our_output(path: Path) -> bool:
    """A log that Fairstep's messages are sent to, and that its user is watching."""
    with suppress(OSError):
        return any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))
    return False


def _is_storable(path: Path) -> bool:
    return _as_text(str(path)) == str(path)


def _shown(path: Path, task: Task) -> str:
    return _as_text(name_of(path, task.folder))


def _as_text(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")
