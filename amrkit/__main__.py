"""``python -m amrkit``, the same command as ``amrkit``."""

import sys

from amrkit.cli import main

if __name__ == "__main__":
    sys.exit(main())
