"""What is shown on standard error: users' text made harmless, and progress bars."""

import sys
from typing import Any


def printable(text: object) -> str:
    """Return `text` with control characters spelled out, so that a terminal only shows it."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def in_terminal() -> bool:
    """Return whether standard error is a terminal, rather than a log or a pipe."""
    return sys.stderr is not None and sys.stderr.isatty()


def progress_bar(*, wanted: bool = True, **options: Any) -> Any:
    """Return a tqdm bar on standard error. It is drawn only in a terminal, never into a log."""
    from tqdm import tqdm

    return tqdm(disable=not (wanted and in_terminal()), dynamic_ncols=True, **options)
