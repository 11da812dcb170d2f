"""The user's files that a job needs on the cluster."""

import os
import shutil
from dataclasses import asdict, replace
from pathlib import Path

from aerograsp.envs.robot.mjcf import Mjcf
from aerograsp.pipeline.core.errors import require
from aerograsp.pipeline.core.paths import user_path
from aerograsp.pipeline.settings.robots import chosen_robot
from aerograsp.pipeline.settings.schema import RobotSettings, Settings
from aerograsp.pipeline.studies.catalogue import SCAN_FILES


def copy_job_files(folder: Path, settings: Settings) -> Settings:
    """Copy the files that the settings name into the folder, and return settings with paths within it."""

    def copy_in(subfolder: str, name: str) -> str:
        (folder / subfolder).mkdir(exist_ok=True)
        shutil.copyfile(user_path(name), folder / subfolder / Path(name).name)
        return f"{subfolder}/{Path(name).name}"

    plugins = [copy_in(f"plugin{i}", name) for i, name in enumerate(settings.plugins)]
    job_settings = replace(settings, plugins=plugins)
    if settings.object.mesh:
        job_settings.object = replace(settings.object, mesh=copy_in("object", settings.object.mesh))
    if settings.object.meshes:
        from aerograsp.pipeline.settings.meshes import file_entries

        entries = enumerate(file_entries(settings.object))
        copies = [asdict(replace(entry, file=copy_in(f"object{i}", entry.file))) for i, entry in entries]
        job_settings.object = replace(settings.object, meshes=copies)
    if scans := settings.reproduce.scans:
        job_settings.reproduce = replace(settings.reproduce, scans="scans")
        for name in SCAN_FILES.values():
            require((path := user_path(scans) / name).is_file(), f"reproduce.scans lacks {path}")
            copy_in("scans", str(path))
    if controller := settings.reproduce.controller:
        job_settings.reproduce = replace(job_settings.reproduce, controller=copy_in("controller", controller))
    if isinstance(robot := chosen_robot(settings.robot), Mjcf):  # The user's file may include others.
        job_settings.robot = RobotSettings(mjcf="robot.xml")
        (folder / "robot.xml").write_text(robot.text.content, encoding="utf-8")
    for key in ("candidate", "init", "init_teacher"):
        if (name := getattr(settings, key)) and os.path.isfile(user_path(name)):  # noqa: PTH113
            from aerograsp.pipeline.evaluation.lookup import read_policy_file

            setattr(job_settings, key, f"{key}.safetensors")
            (folder / f"{key}.safetensors").write_bytes(read_policy_file(name, settings))
    return job_settings
