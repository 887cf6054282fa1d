"""What a folder holds, to show that nothing in it has changed."""

import hashlib


def contents(folder, apart_from="results"):
    def described(path):
        held = path.readlink() if path.is_symlink() else path.is_file() and hashlib.sha256(path.read_bytes()).digest()
        return held, path.lstat().st_mode, path.is_dir() or path.lstat().st_mtime_ns

    names = (path.relative_to(folder) for path in folder.rglob("*"))
    return {str(name): described(folder / name) for name in names if apart_from not in name.parts}
