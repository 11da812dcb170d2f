"""Finding the files of stages that can be deleted with no loss."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from aerograsp.pipeline.core.errors import RunFailed
from aerograsp.pipeline.storage.base import Storage

from .stage import CHECKPOINT, COLLECTION_CHECKPOINT, RESULT_FILE, Result, checkpoint_name, read_result

_LAST_STUDENT_STAGE = "student-consolidation-"
_STAGE_FILE = re.compile(r"(stages/seed-\d+/[^/]+)/([^/]+)")


@dataclass
class SpareFiles:
    """Each mapping gives files' sizes in bytes by their storage keys."""

    shards: dict[str, int] = field(default_factory=dict)
    checkpoints: dict[str, int] = field(default_factory=dict)
    needed_shards: dict[str, int] = field(default_factory=dict)
    """The shards that stay, since a student that has not finished may still read them."""
    unfinished: list[str] = field(default_factory=list)
    """The folders of the student stages that have begun and not finished."""


def find_spare_files(storage: Storage) -> SpareFiles:
    """Return the shards of finished students, and the checkpoints that no later command would read."""
    sizes = {f"stages/{name}": size for name, size in storage.sizes("stages").items()}
    folders: dict[str, list[str]] = defaultdict(list)
    for match in filter(None, map(_STAGE_FILE.fullmatch, sizes)):
        folders[match[1]].append(match[2])
    results = {folder: _result(storage, folder, names) for folder, names in folders.items()}
    finished = [result for result in results.values() if result]
    # A folder with only an error or output in it holds no work to go on from.
    begun = [
        folder for folder, names in folders.items() if any(name.endswith(".safetensors") for name in names)
    ]
    spare = SpareFiles(
        unfinished=[folder for folder in begun if "/student-" in folder and not results[folder]]
    )
    needed = _needed_shards(finished, spare.unfinished)
    for result in finished:
        # The last checkpoint starts the next stage, and another one can collect the shards again.
        kept = {*result.files, checkpoint_name(COLLECTION_CHECKPOINT)} if result.shards else {*result.files}
        for name in folders[result.folder]:
            key = f"{result.folder}/{name}"
            if name in result.own_shards:
                (spare.needed_shards if key in needed else spare.shards)[key] = sizes[key]
            elif name.startswith(CHECKPOINT) and name not in kept:
                spare.checkpoints[key] = sizes[key]
    return spare


def _result(storage: Storage, folder: str, names: list[str]) -> Result | None:
    """Return a stage's result, or None if it is unfinished, has lost a file or cannot be read."""
    if RESULT_FILE not in names:
        return None
    try:
        result = read_result(storage, f"{folder}/{RESULT_FILE}")[0]
    except RunFailed:
        return None
    is_whole = result.folder == folder and set(names) >= set(result.files) - result.own_shards
    return result if is_whole else None


def _needed_shards(finished: list[Result], unfinished_folders: list[str]) -> set[str]:
    """Return the shards that an unfinished student stage, or one that has yet to start, may read.

    An unfinished stage's folder does not name its parent, so it keeps all the shards of its seed.
    """
    complete = {key for result in finished if _LAST_STUDENT_STAGE in result.folder for key in result.shards}
    busy_seeds = tuple(f"{folder.rpartition('/')[0]}/" for folder in unfinished_folders)
    return {
        key
        for result in finished
        if not complete.issuperset(result.shards) or result.folder.startswith(busy_seeds)
        for key in result.shards
    }
