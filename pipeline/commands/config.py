"""`config` prints the resolved settings."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from aerograsp.pipeline.settings.checks import check
from aerograsp.pipeline.settings.listing import settings_yaml
from aerograsp.pipeline.settings.load import merge_with_defaults, read_override, read_user_file


def config(arguments: Sequence[str], files: Sequence[Path]) -> None:
    """Print the settings. An argument with no `=` names a group to print in place of all."""
    layers = [*map(read_user_file, files), *(read_override(word) for word in arguments if "=" in word)]
    settings = merge_with_defaults(layers)
    # These imports are late, since they wait for PyTorch. What they print is no part of the YAML.
    with redirect_stdout(sys.stderr):
        if settings.init:
            from .init_settings import with_init_settings

            settings = with_init_settings("student", settings, layers)
        elif any("policy" in layer for layer in layers):
            from .policy_settings import with_policy_settings

            settings = with_policy_settings("evaluate", settings, layers, [])
    check(settings)
    print(settings_yaml(settings, [word for word in arguments if "=" not in word]), end="")
