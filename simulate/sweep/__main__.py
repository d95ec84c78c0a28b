"""``python -m simulate.sweep``, the same command as ``amrkit sweep``."""

import sys

if __name__ == "__main__":
    from amrkit.cli import main

    sys.exit(main(["sweep", *sys.argv[1:]]))
