"""What a case computes, and where its files are on this machine."""

from pathlib import Path
from typing import Self

from fairstep.errors import FairstepError
from fairstep.files import digest_of
from fairstep.records.model import Arm, Params, Record, Target
from fairstep.suite.data import Snapshot


class Preparation(Record):
    """A workload's `prepare`."""

    file: Path
    function: str
    params: Params
    """Those of the workload's that the function takes."""
    code_files: list[Path]
    digest: str


class Code(Record):
    """The files from which an arm runs."""

    folder: Path
    """The suite's folder, or a source's copy of it. It is the trials' working directory."""
    file: Path | None
    """None if the workload is known only to its arms' commands."""
    code_files: list[Path]
    """Those that its text names. They are sent to other hosts, and may be fewer or more than the trials read."""
    data: list[Path] = []
    """The workload's `files`, and those that parameters name, with no link followed."""
    linked: list[Path] = []
    """Where links among them lead."""
    copied_from: Path | None = None
    """The folder that an arm's `source` names."""
    origin: Path | None = None
    root: Path | None = None
    """For a `source`: the user's folder that it stands for, and the copy of that."""
    other_listed: str | None = None
    """For a `source`: a digest of its `files` and its C++, if they are not as the present ones."""
    search_path: list[Path] = []
    """The user's folders on the arms' PYTHONPATH."""
    stamp: str | None = None
    """Of the sizes and times of its files, when it was planned. None for a copy that nobody edits."""

    def stamped(self, snapshot: Snapshot) -> Self:
        stamps = [snapshot.stamp(path) for path in (*self.code_files, *self.data)]
        return self.model_copy(update={"stamp": digest_of(stamps)})

    def copy_of(self, path: Path) -> Path:
        """Where a `source` has this file of the user's."""
        if self.origin and self.root and path.is_relative_to(self.origin):
            return self.root / path.relative_to(self.origin)
        return path

    def original_of(self, path: Path) -> Path:
        for copy in filter(None, [self.root, self.copied_from]):
            if self.origin and path.is_relative_to(copy):
                return self.origin / path.relative_to(copy)
        return path

    @property
    def folders(self) -> list[Path]:
        return [self.folder, *([self.file.parent] if self.file else []), *filter(None, [self.copied_from])]


class Task(Code):
    """A workload at given parameters, with its arms."""

    name: str
    params: Params
    arms: list[Arm]
    digest: str
    """Of the code, the data, the parameters and the task, but not the name."""
    function: str
    paths: dict[str, dict[str, Path]] = {}
    """For each parameter that is a file, the place of each value that it takes."""
    task: str = "train"
    budget_s: float | None = None
    """None is the suite's."""
    only_on: dict[str, list[str]] = {}
    """The platforms of each arm that is not for all."""
    preparation: Preparation | None = None
    prepared: Path | None = None
    """In a pack, which carries what `prepare` fetched in place of the function."""
    variants: dict[str, Code] = {}
    """For each arm with a `source`, a `command` or a `script`."""
    unprotected: bool = False
    """Whether a script may run where its writes cannot be contained."""
    listed_digest: str | None = None
    """Of the folders among a script's `files`, which its `digest` leaves out."""
    out: Path | None = None
    """The output folder."""
    target: Target | None = None
    seeds: int = 0
    tuning_seeds: int = 0

    @property
    def is_a_script(self) -> bool:
        return any(arm.script for arm in self.arms)

    def on_platform(self, platform: str) -> Self:
        """Without the arms that are for other platforms, unless that would leave none."""
        arms = [arm for arm in self.arms if platform in self.only_on.get(arm.name, [platform])] or self.arms
        return self.with_arms(arms)

    def with_arms(self, arms: list[Arm]) -> Self:
        variants = {name: code for name, code in self.variants.items() if any(arm.original == name for arm in arms)}
        return self.model_copy(update={"arms": arms, "variants": variants})

    def check_unchanged(self, snapshot: Snapshot | None = None) -> None:
        """The case is named by the files that were planned. Others must not be stored under that name."""
        snapshot = snapshot or Snapshot()
        if any(code.stamp and code.stamp != code.stamped(snapshot).stamp for code in self.codes):
            raise self.edited()

    def edited(self, name: str | None = None) -> FairstepError:
        files = f"{name}, which {self.name} reads," if name else f"The files of {self.name}"
        return FairstepError(
            f"{files} changed after measuring began, so Fairstep has stopped. Run the same command again. "
            "If the workload itself writes among its `files`, have it use $TMPDIR."
        )

    def code_of(self, arm: Arm) -> Code:
        return self.variants.get(arm.original, self)

    @property
    def all_code_files(self) -> list[Path]:
        of_preparation = self.preparation.code_files if self.preparation else []
        return [*(path for code in self.codes for path in code.code_files), *of_preparation]

    @property
    def all_data(self) -> list[Path]:
        return list(dict.fromkeys(path for code in self.codes for path in code.data))

    @property
    def declared(self) -> list[Path]:
        """The data whose digests name the case, by every way that leads to it."""
        read = set(self.counted_as_read)
        named = [path for path in self.all_data if path not in read]
        return [*named, *(path.resolve() for path in named)]

    @property
    def counted_as_read(self) -> list[Path]:
        """A script's single `files`. They are listed only after its first run, which must not make another case."""
        return [path for path in self.data if path.is_file()] if self.is_a_script else []

    @property
    def named_paths(self) -> list[Path]:
        return [path for places in self.paths.values() for path in places.values()]

    @property
    def readable(self) -> list[Path]:
        """What a container has to be given."""
        folders = [*self._folders, *([self.preparation.file.parent] if self.preparation else [])]
        search_path = [folder for code in self.codes for folder in code.search_path if folder.name]
        named = (*self.all_data, *self.all_code_files, *search_path)
        apart = [path for path in named if path.exists() and not any(map(path.is_relative_to, folders))]
        return list(dict.fromkeys([*folders, *apart, *self._linked]))

    def is_unsent(self, path: Path) -> bool:
        """Whether `path`, which holds no link, is a file of the user's that a remote host would lack."""
        is_sent = any(
            path.is_relative_to(one.resolve()) for one in (*self.all_code_files, *self.all_data, *self._linked)
        )
        return any(map(path.is_relative_to, self._folders)) and not is_sent

    def arguments(self, params: Params) -> tuple[Params, list[str]]:
        """`params` and `paths`, as a worker is sent them."""
        paths = {name: str(places[str(params[name])]) for name, places in self.paths.items() if params.get(name)}
        return params | paths, list(paths)

    @property
    def codes(self) -> list[Code]:
        return [self, *self.variants.values()]

    @property
    def _folders(self) -> list[Path]:
        return [folder for code in self.codes for folder in code.folders]

    @property
    def _linked(self) -> list[Path]:
        return [path for code in self.codes for path in code.linked]
