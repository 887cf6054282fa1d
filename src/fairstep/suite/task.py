"""What a case computes, and where its files are on this machine."""

from pathlib import Path

from fairstep.records.model import Arm, Params, Record


class Preparation(Record):
    """A workload's `prepare`."""

    file: Path
    function: str
    params: Params
    """Those of the workload's that the function takes."""
    sources: list[Path]
    digest: str


class Task(Record):
    """A workload at given parameters, with its arms."""

    name: str
    params: Params
    arms: list[Arm]
    digest: str
    """Of the source, the data, the parameters and the task, but not the name."""
    file: Path
    function: str
    sources: list[Path]
    data: list[Path] = []
    """Its `files`, and those that parameters name, with no link followed."""
    linked: list[Path] = []
    """Where links among them lead."""
    paths: dict[str, dict[str, Path]] = {}
    """For each parameter that is a file, the place of each value that it takes."""
    folder: Path
    """The suite's folder, which is the trials' working directory."""
    task: str = "train"
    budget_s: float | None = None
    """None is the suite's."""
    preparation: Preparation | None = None

    @property
    def code(self) -> list[Path]:
        return [*self.sources, *(self.preparation.sources if self.preparation else [])]

    @property
    def readable(self) -> list[Path]:
        """What a container has to be given."""
        folders = [self.folder, self.file.parent, *([self.preparation.file.parent] if self.preparation else [])]
        apart = [path for path in self.data if path.exists() and not any(map(path.is_relative_to, folders))]
        return [*folders, *apart, *self.linked]

    def is_undeclared(self, path: Path) -> bool:
        """Whether `path`, which holds no link, is a file of the user's that `digest` does not cover."""
        is_users = path.is_relative_to(self.folder) or path.is_relative_to(self.file.parent)
        is_data = any(path.is_relative_to(data.resolve()) for data in (*self.data, *self.linked))
        return is_users and not (path in self.code or is_data or "__pycache__" in path.parts)

    def arguments(self, params: Params) -> dict[str, object]:
        """`params` and `paths`, as a worker is sent them."""
        paths = {name: str(places[str(params[name])]) for name, places in self.paths.items() if params.get(name)}
        return {"params": params | paths, "paths": list(paths)}
