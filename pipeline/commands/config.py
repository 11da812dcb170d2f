"""`config` prints the resolved settings."""

from collections.abc import Sequence
from pathlib import Path

from aerograsp.pipeline.settings.listing import settings_yaml
from aerograsp.pipeline.settings.load import load_settings


def config(arguments: Sequence[str], files: Sequence[Path]) -> None:
    """Print the settings. An argument with no `=` names a group to print in place of all."""
    overrides = [argument for argument in arguments if "=" in argument]
    groups = [argument for argument in arguments if "=" not in argument]
    print(settings_yaml(load_settings(overrides, files), groups), end="")
