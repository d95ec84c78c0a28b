"""Following a recording as it is read: the progress bar, and the end of a live stream."""

import signal
import sys
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

from numpy.typing import NDArray
from tqdm import tqdm

from amrkit.outputs.text import lag_message
from amrkit.recordings import Recording
from amrkit.recordings.live import Feed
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

    A pipe may never end. So there the first Ctrl-C or SIGTERM ends the samples rather than the
    program, which still reports what it heard; a second one stops it at once. With `ticks`, the
    receiver is asked for its results as the stream goes on.

    Attributes
    ----------
    stopped_by : int
        The number of that signal, or 0.
    """

    def __init__(self, label: str = "", ticks: bool = False) -> None:
        self.stopped_by = 0
        self._label, self._ticks, self._n_signals = label, ticks, 0
        self._bar: tqdm | None = None
        self._feed: Feed | None = None
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        if self._feed:
            self._feed.close()
        if self._bar is not None:
            self._bar.close()

    def __call__(self, recording: Recording) -> Recording:
        """Return `recording`, with its samples counted."""
        label = self._label + printable(recording.name)[-30:]
        bar = self._bar = transient_bar(
            total=recording.n_samples, desc=label, unit="S", unit_scale=True
        )
        if recording.n_samples is None:
            if threading.current_thread() is threading.main_thread():
                self._previous = {
                    n: signal.signal(n, self._stop) for n in (signal.SIGINT, signal.SIGTERM)
                }
            self._feed = Feed(
                recording,
                self._ticks,
                lambda lag: show(f"amrkit: {lag_message(lag)}", message=True),
            )
            recording = self._feed.recording
            if self.stopped_by:
                self._feed.close()

        def chunks() -> Iterator[NDArray[Any]]:
            for chunk in recording.chunks():
                bar.update(len(chunk))
                yield chunk

        return replace(recording, chunks=chunks)

    def found(self, name: str) -> None:
        """Count a signal, and show its `name` as the latest."""
        self._n_signals += 1
        if self._bar is not None:
            self._bar.set_postfix_str(f"{self._n_signals:,} found, last {name}", refresh=False)

    def _stop(self, number: int, frame: object) -> None:
        if self.stopped_by:
            raise KeyboardInterrupt
        self.stopped_by = number
        if self._feed:
            self._feed.close()
