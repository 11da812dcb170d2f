"""Updating the paths in a home's MLflow store after the home has been moved or copied.

MLflow stores absolute paths and has no call that changes one, so this module edits its tables.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

_SELECT_ROOTS = (
    "SELECT DISTINCT artifact_location FROM experiments WHERE artifact_location LIKE 'file:%/artifacts'"
)
_SELECT_RUNS = "SELECT run_uuid FROM runs JOIN experiments USING (experiment_id) WHERE artifact_location = ?"
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
    ("logged_models", "artifact_location"),
)
_BUSY_TIMEOUT_S = 60


def moved_roots(database: Path, folders: list[Path]) -> dict[str, str]:
    """Return the new address of each artifact folder that has moved, by its old address.

    The new folder is the one among `folders` that holds the runs' files. If there are runs and no folder
    holds them, their files are in a storage that this command was not given, and the address stays.
    """
    moves = {}
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", _BUSY_TIMEOUT_S, uri=True)) as connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'runs'").fetchone():
            return {}
        for (root,) in connection.execute(_SELECT_ROOTS).fetchall():
            if root in (folder.as_uri() for folder in folders):
                continue
            runs = [run_id for (run_id,) in connection.execute(_SELECT_RUNS, [root])]
            holders = [folder for folder in folders if any((folder / run_id).is_dir() for run_id in runs)]
            if holders or not runs:
                moves[root] = (holders or folders)[0].as_uri()
    return moves


def relocate(database: Path, new_roots: dict[str, str]) -> None:
    with closing(sqlite3.connect(database, _BUSY_TIMEOUT_S)) as connection, connection:
        for old, new in new_roots.items():
            for table, column in _PATH_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
                    f" WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                    {"old": old, "new": new},
                )
