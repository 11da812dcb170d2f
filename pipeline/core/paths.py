"""Resolving, reading and creating the paths that users name."""

import os
import tempfile
from pathlib import Path

from .errors import BadInput, require


def user_path(name: str) -> Path:
    """Return the absolute path, since Tune's trials change directory.

    As in a shell, an unknown `~user` is a plain name.
    """
    return Path(os.path.realpath(os.path.expanduser(name)))  # noqa: PTH111


def read_at_most(limit: int, path: Path, name: str) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise BadInput(f"cannot read {name}: {error.strerror}") from error
    require(len(data) <= limit, f"{name} is larger than the limit of {limit} bytes")
    return data


def writable_folder(key: str, name: str) -> Path:
    """Return the folder that the setting `key` names. Create it if it is missing, and test a write to it."""
    require("://" not in name, f"{key} must be a folder; only storage= takes an address")
    folder = user_path(name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BadInput(
            f"{key} must be a folder that can be written to, but {folder}: {error.strerror}"
        ) from error
    return folder
