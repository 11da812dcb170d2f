"""A Ray job runs this module, so that it uses the source that was uploaded with it."""

import sys

from .cli import console_script

sys.exit(console_script())
