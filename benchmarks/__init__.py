"""Our speed beside that of peers. docs/performance.md gives the method and the results."""

from aerograsp.pipeline.core.environment import set_command_environment

set_command_environment()  # for those that are run alone, with python -m
