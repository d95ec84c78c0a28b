"""Following a recording as it is read: the progress bar, and Ctrl-C on a live stream."""

import signal
import sys
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

from numpy.typing import NDArray
from tqdm import tqdm

from amrkit.recordings import Recording
from amrkit_core.terminal import in_terminal, printable, progress_bar


def transient_bar(**options: Any) -> tqdm:
    """Return a progress bar that shows only for slow work, and is then wiped."""
    return progress_bar(delay=0.5, leave=False, **options)


def show(text: str, *, message: bool = False) -> None:
    """Write a result, or a `message` to standard error, at once and clear of any bar."""
    stream = sys.stderr if message else sys.stdout
    if stream is None:  # closed by the shell
        return
    encoding = stream.encoding or "utf-8"
    text = text.encode(encoding, "backslashreplace").decode(encoding)
    if stream.isatty() and in_terminal():
        sys.stderr.write("\r\x1b[K")
        sys.stderr.flush()
    print(text, file=stream, flush=True)


class Watcher:
    """Wraps one recording, within a ``with`` block.

    A pipe may never end. So there the first Ctrl-C ends the samples rather than the program,
    which still reports what it heard; a second one stops it at once.

    Attributes
    ----------
    interrupted : bool
    """

    def __init__(self, label: str = "") -> None:
        self.interrupted = False
        self._label = label
        self._waiting = False
        self._n_signals = 0
        self._bar: tqdm | None = None
        self._previous: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._previous:
            signal.signal(signal.SIGINT, self._previous)
        if self._bar is not None:
            self._bar.close()

    def __call__(self, recording: Recording) -> Recording:
        """Return `recording`, with its samples counted."""
        label = self._label + printable(recording.name)[-30:]
        bar = self._bar = transient_bar(
            total=recording.n_samples, desc=label, unit="S", unit_scale=True
        )
        if recording.n_samples is None and threading.current_thread() is threading.main_thread():
            self._previous = signal.signal(signal.SIGINT, self._interrupt)

        def chunks() -> Iterator[NDArray[Any]]:
            source = recording.chunks()
            while (chunk := self._next(source)) is not None:
                bar.update(len(chunk))
                yield chunk

        return replace(recording, chunks=chunks)

    def found(self, name: str) -> None:
        """Count a signal, and show its `name` as the latest."""
        self._n_signals += 1
        if self._bar is not None:
            self._bar.set_postfix_str(f"{self._n_signals:,} found, last {name}", refresh=False)

    def _next(self, source: Iterator[NDArray[Any]]) -> NDArray[Any] | None:
        try:
            self._waiting = True
            return None if self.interrupted else next(source, None)
        except KeyboardInterrupt:
            if not self.interrupted:
                raise
            return None
        finally:
            self._waiting = False

    def _interrupt(self, number: int, frame: object) -> None:
        again, self.interrupted = self.interrupted, True
        if again or self._waiting:
            raise KeyboardInterrupt
