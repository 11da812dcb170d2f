"""The user's files that a job needs on the cluster."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from aerograsp.envs.robot.mjcf import Mjcf
from aerograsp.pipeline.core.errors import require
from aerograsp.pipeline.core.paths import user_path
from aerograsp.pipeline.settings.robots import chosen_robot
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.studies.catalogue import SCAN_FILES


def with_files_in(folder: Path, settings: Settings) -> Settings:
    """Copy them there, and name them by paths within it."""

    def packed(place: str, name: str) -> str:
        (folder / place).mkdir(exist_ok=True)
        shutil.copyfile(user_path(name), folder / place / Path(name).name)
        return f"{place}/{Path(name).name}"

    theirs = replace(
        settings, plugins=[packed(f"plugin{i}", name) for i, name in enumerate(settings.plugins)]
    )
    if settings.object.mesh:
        theirs.object = replace(settings.object, mesh=packed("object", settings.object.mesh))
    if scans := settings.reproduce.scans:
        theirs.reproduce = replace(settings.reproduce, scans="scans")
        for name in SCAN_FILES.values():
            require((path := user_path(scans) / name).is_file(), f"reproduce.scans lacks {path}")
            packed("scans", str(path))
    if isinstance(robot := chosen_robot(settings.robot), Mjcf):  # the user's own file may include others
        theirs.robot = replace(settings.robot, mjcf="robot.xml")
        (folder / "robot.xml").write_text(robot.text.content, encoding="utf-8")
    if settings.candidate and os.path.isfile(user_path(settings.candidate)):  # noqa: PTH113
        from aerograsp.pipeline.evaluation.lookup import read_policy_file

        theirs.candidate = "candidate.safetensors"
        (folder / theirs.candidate).write_bytes(read_policy_file(settings.candidate, settings))
    return theirs
