"""Benchmarks of aerograsp against other libraries, its peers. docs/performance.md gives the results."""

from aerograsp.pipeline.core.environment import set_command_environment

set_command_environment()  # A benchmark that is run with python -m does not pass through the CLI.
