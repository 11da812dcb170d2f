"""The tasks. Every module or folder here is imported, so a new task needs no change elsewhere."""

import importlib
import pkgutil

from aerograsp.envs.mdp.task import TASKS, tasks_with

__all__ = ["TASKS", "tasks_with"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
