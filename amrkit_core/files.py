"""Finding files, and writing them without harm."""

import glob
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has finished.

    If the block fails or the process dies, whatever was at `path` stays whole. The temporary
    path has the same suffix. A symbolic link is written through, and permissions are kept.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{secrets.token_hex(6)}.part{target.suffix}")
    try:
        draft.touch()
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, draft, str(draft)):
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)


def expand_wildcards(names: Iterable[str]) -> list[str]:
    """Return `names`, with the matches of each that is no file itself. Windows' shells do not."""

    def matches(name: str) -> list[str]:
        return [] if os.path.lexists(name) else sorted(glob.glob(name))

    return [found for name in names for found in matches(name) or [name]]
