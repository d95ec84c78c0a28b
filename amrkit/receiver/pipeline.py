"""Runs the receiver along a recording of any length, a window at a time."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amrkit.receiver.channelise import RowSpectra
from amrkit.receiver.detect.detector import SHIPPED_DETECTOR, Box, detect
from amrkit.receiver.recognise.enrolment import as_recogniser
from amrkit.receiver.recognise.familiar import Familiar
from amrkit.receiver.recognise.ledger import Ledger
from amrkit.receiver.recognise.transmissions import Finding, Judge, transmissions
from amrkit.receiver.signals import Signal
from amrkit.receiver.track.emitters import Emitters
from amrkit.receiver.track.stretches import Follower, Pending, Stretch
from amrkit.receiver.view import View
from amrkit.receiver.windows import BLOCK, Window
from amrkit.recordings import Recording, open_recording
from amrkit.recordings.clock import format_time
from amrkit.recordings.parts import Range, by_tuning, check_range, excerpt
from amrkit_core.dsp.spectra import decibels
from amrkit_core.threads import ahead, prefetched

_BLOCKS_AHEAD = 2
_PATIENCE_S = 0.6
_LONGEST_ON_PIPE = 1 << 27  # samples after which a signal that never ends is reported anyway


def classify(
    source: str | os.PathLike[str] | Recording | ArrayLike,
    sample_rate: float | None = None,
    *,
    format: str | None = None,
    center_frequency: float | None = None,
    model: Any = None,
    time: Range | None = None,
    band: Range | None = None,
) -> list[Signal]:
    """Return every signal in a recording, in order of their starts.

    Parameters
    ----------
    source : path, Recording or array_like
        Samples are complex ``(n,)``, real I and Q ``(n, 2)``, or real passband ``(n,)``.
    sample_rate, center_frequency : float, optional
        In Hz; they take the place of the recording's own.
    format : str, optional
        Such as "cu8", for a raw file whose name does not say.
    model : Recogniser or path, optional
        From `enroll`. By default the shipped model.
    time : (float, float), optional
        The seconds between which to look. None leaves an end open.
    band : (float, float), optional
        The radio frequencies in Hz between which to look; offsets, if the centre is unknown.

    Examples
    --------
    >>> from simulate.scenes import Emission, compose
    >>> iq = compose([Emission("QPSK", 5000, 20000, offset=0.2)], 30000, rng=0)
    >>> [(s.modulation, round(s.symbol_rate_hz, -1)) for s in classify(iq, 80e3)]
    [('QPSK', 10000.0)]
    """
    recording = as_recording(source, sample_rate, format=format, center_frequency=center_frequency)
    signals = find_signals(excerpt(recording, time), model=model, band=band)
    return sorted(signals, key=lambda signal: signal.start_sample)


def as_recording(
    source: Any,
    sample_rate: float | None = None,
    *,
    format: str | None = None,
    center_frequency: float | None = None,
) -> Recording:
    """Return the recording meant by a path, samples or a recording."""
    if isinstance(source, Recording):
        return source.tuned(sample_rate, center_frequency)
    if isinstance(source, str | os.PathLike):
        return open_recording(
            source, format=format, sample_rate=sample_rate, center_frequency=center_frequency
        )
    return Recording.from_samples(source, sample_rate, center_frequency)


def find_signals(
    recording: Recording,
    *,
    model: Any = None,
    progress: Callable[[int], object] | None = None,
    band: Range | None = None,
) -> Iterator[Signal]:
    """Yield the signals of `recording` as each ends, in one pass and in constant memory.

    `progress` is called with the number of samples each time that some have been read.
    `model` and `band` are as for `classify`.
    """
    recogniser, emitters = as_recogniser(model), Emitters()

    def counted() -> Iterator[NDArray[Any]]:
        for chunk in recording.chunks():
            if progress:
                progress(len(chunk))
            yield chunk

    for view in _views(replace(recording, chunks=counted), band):
        for finding, gain in findings(view, Familiar(recogniser.judge)):
            signal = _report(finding, gain, view)
            if view.low <= signal.offset <= view.high:
                signal.emitter = emitters.assign(
                    signal, recording.center_at(signal.start_sample) or 0
                )
                yield signal


def _views(recording: Recording, band: Range | None) -> Iterator[View]:
    """Yield each tuning of a recording that holds some of `band`."""
    if band is None:
        yield from map(View, by_tuning(recording))
        return
    edges = check_range("the band", band)
    if not (rate := recording.sample_rate):
        raise ValueError(f"{recording.name}: a band in Hz needs its sample rate")
    centers, is_heard = [], False
    for part in by_tuning(recording):
        centers.append(part.center_at(part.first_sample) or 0)
        view = View(part, *((edge - centers[-1]) / rate for edge in edges))
        if not view.is_empty:
            is_heard = True
            yield view
    if not is_heard:
        low, high = min(centers) - (0 if recording.is_real else rate / 2), max(centers) + rate / 2
        raise ValueError(
            f"{recording.name}: it has nothing of the band from {edges[0]:.10g} to "
            f"{edges[1]:.10g} Hz; it lies between {low:.10g} and {high:.10g} Hz"
        )


def findings(
    view: View, judge: Judge, detector: Path = SHIPPED_DETECTOR
) -> Iterator[tuple[Finding, float]]:
    """Yield what is in a view, in its own samples and frequencies, with the gain applied."""
    ledger, n_samples = Ledger(), view.recording.n_samples
    longest = _LONGEST_ON_PIPE if n_samples is None else np.inf
    # A pipe is read on the caller's thread, where Ctrl-C can end it.
    depth = _BLOCKS_AHEAD if (n_samples or 0) > BLOCK else 0
    for stretches, pending, gain in prefetched(_followed(view, detector), depth):
        for stretch in stretches:
            ledger.add(transmissions(ledger.unexplained(stretch), judge))
        yield from ((finding, gain) for finding in ledger.release(pending, longest))


def _followed(
    view: View, detector: Path
) -> Iterator[tuple[list[Stretch], dict[int, Pending], float]]:
    """Yield each window's stretches, what is still to come of its tracks, and its gain."""

    def search(window: Window) -> tuple[Window, list[list[Box]]]:
        rows = detect(window.samples, window.n_bins, window.origin, detector)
        return window, [row for row in rows if row and window.start <= row[0].start < window.stop]

    follower, recording = None, view.recording
    if recording.n_samples is None:  # reading ahead holds results back until the next block comes
        depth = int(BLOCK * view.step <= _PATIENCE_S * (recording.sample_rate or 0))
    else:
        depth = _BLOCKS_AHEAD * (recording.n_samples > BLOCK)
    for window, rows in ahead(search, view.windows(), depth):
        follower = follower or Follower(window.n_bins)
        spectra = RowSpectra(window.samples, window.origin, window.n_bins)
        stretches = follower.advance(rows, spectra, window.stop, window.dc, window.is_last)
        yield stretches, follower.pending(), window.gain


def _report(finding: Finding, gain: float, view: View) -> Signal:
    baseband, verdict, recording, step = (
        finding.baseband,
        finding.verdict,
        view.recording,
        view.step,
    )
    offset = float(view.offset(sum(finding.tuning) / 2))
    occupied = baseband.occupied[1] - baseband.occupied[0]
    bandwidth = float(occupied / step)
    period = step / (verdict.rate * baseband.rate) if verdict.rate else None
    start, stop = (
        int(min(end * step, recording.n_samples or np.inf)) for end in (finding.start, finding.stop)
    )
    n_samples, start = stop - start, recording.first_sample + start
    hertz, center, time = (
        recording.sample_rate,
        recording.center_at(start),
        recording.time_at(start),
    )
    return Signal(
        file=recording.name,
        start_sample=start,
        n_samples=n_samples,
        offset_hz=hertz and offset * hertz,
        bandwidth_hz=hertz and bandwidth * hertz,
        power_dbfs=float(10 * np.log10(baseband.power / gain**2)),
        snr_db=float(decibels(baseband.snr * baseband.bandwidth / occupied)),
        modulation=verdict.modulation,
        family=verdict.family,
        confidence=float(verdict.confidence),
        samples_per_symbol=period,
        symbol_rate_hz=hertz / period if hertz and period else None,
        frequency_hz=center + offset * hertz if hertz and center else None,
        start_s=hertz and start / hertz,
        duration_s=hertz and n_samples / hertz,
        time=format_time(time) if time else None,
        offset=offset,
        bandwidth=bandwidth,
        baseband=baseband.samples,
        baseband_rate=baseband.rate / step,
        symbols=verdict.symbols,
    )
