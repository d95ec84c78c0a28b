"""One clear error for a file that cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager


class UnreadableError(ValueError):
    """A file's contents cannot be used. The message names the file and the cause."""


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn whatever a parser raises on a damaged file into an error that names the file.

    Errors of the operating system, such as a missing file, pass unchanged.
    """
    try:
        yield
    except (UnreadableError, ImportError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise
        cause = " ".join(str(error).split())[:400] or type(error).__name__
        if type(error) is not ValueError:
            cause = f"the file is damaged or cut off ({cause})"
        raise UnreadableError(f"{name}: {cause}") from error


def explain(error: Exception, name: str | None = None) -> str:
    """Return one line on an error, which names the file `name` unless it names one already."""
    if isinstance(error, OSError) and error.strerror:
        name, text = error.filename or name, error.strerror
    elif isinstance(error, ValueError | OSError | ImportError):
        text = str(error)
    else:
        text = f"{type(error).__name__}: {error}"
    named = name is None or isinstance(error, UnreadableError) or text.startswith(f"{name}: ")
    return text if named else f"{name}: {text}"
