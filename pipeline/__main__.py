"""How a Ray job starts the source that came with it."""

import sys

from .cli import main

sys.exit(main())
