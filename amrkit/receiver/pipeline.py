"""Runs the receiver along a recording of any length, a window at a time."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from amrkit.receiver.channelise import RowSpectra
from amrkit.receiver.detect.detector import detect
from amrkit.receiver.recognise.enrolment import as_recogniser
from amrkit.receiver.recognise.transmissions import Finding, Judge, transmissions
from amrkit.receiver.signals import Signal
from amrkit.receiver.track.emitters import Emitters
from amrkit.receiver.track.joining import Ledger
from amrkit.receiver.track.stretches import Follower
from amrkit.receiver.windows import windows
from amrkit.recordings import Recording, open_recording
from amrkit_core.dsp.spectra import decibels

_LONGEST_ON_PIPE = 1 << 27  # samples after which a signal that never ends is reported anyway


def classify(
    source: str | os.PathLike[str] | Recording | ArrayLike,
    sample_rate: float | None = None,
    *,
    format: str | None = None,
    center_frequency: float | None = None,
    model: Any = None,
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

    Examples
    --------
    >>> from simulate.scenes import Emission, compose
    >>> iq = compose([Emission("QPSK", 5000, 20000, offset=0.2)], 30000, rng=0)
    >>> [(s.modulation, round(s.symbol_rate_hz, -1)) for s in classify(iq, 80e3)]
    [('QPSK', 10000.0)]
    """
    recording = as_recording(source, sample_rate, format=format, center_frequency=center_frequency)
    return sorted(find_signals(recording, model=model), key=lambda signal: signal.start_sample)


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
    recording: Recording, *, model: Any = None, progress: Callable[[int], object] | None = None
) -> Iterator[Signal]:
    """Yield the signals of `recording` as each ends, in one pass and in constant memory.

    `progress` is called with the number of samples in each block that has been read.
    """
    emitters = Emitters()
    for finding, gain in findings(recording, as_recogniser(model).judge, progress):
        signal = _report(finding, gain, recording)
        signal.emitter = emitters.assign(signal)
        yield signal


def findings(
    recording: Recording, judge: Judge, progress: Callable[[int], object] | None = None
) -> Iterator[tuple[Finding, float]]:
    """Yield what is in `recording`, with the gain applied. A real one counts at half its rate."""
    follower, ledger = None, Ledger()
    longest = _LONGEST_ON_PIPE if recording.n_samples is None else np.inf
    for window in windows(recording):
        follower = follower or Follower(window.n_bins)
        rows = detect(window.samples, window.n_bins, window.origin)
        rows = [row for row in rows if row and window.start <= row[0].start < window.stop]
        spectra = RowSpectra(window.samples, window.origin, window.n_bins)
        for stretch in follower.advance(rows, spectra, window.stop, window.dc, window.is_last):
            ledger.add(transmissions(stretch, judge))
        if progress:
            progress(window.n_read)
        yield from (
            (finding, window.gain) for finding in ledger.release(follower.resumes(), longest)
        )


def _report(finding: Finding, gain: float, recording: Recording) -> Signal:
    baseband, verdict = finding.baseband, finding.verdict
    step = 2 if recording.is_real else 1
    offset = (sum(finding.tuning) / 2 + 0.5) % 1 - 0.5
    offset = offset / 2 + 0.25 if recording.is_real else offset
    occupied = baseband.occupied[1] - baseband.occupied[0]
    bandwidth = occupied / step
    period = step / (verdict.rate * baseband.rate) if verdict.rate else None
    hertz = recording.sample_rate
    return Signal(
        file=recording.name,
        start_sample=int(finding.start * step),
        n_samples=int((finding.stop - finding.start) * step),
        offset_hz=hertz and float(offset * hertz),
        bandwidth_hz=hertz and float(bandwidth * hertz),
        power_dbfs=float(10 * np.log10(baseband.power / gain**2)),
        snr_db=float(decibels(baseband.snr * baseband.bandwidth / occupied)),
        modulation=verdict.modulation,
        family=verdict.family,
        confidence=float(verdict.confidence),
        samples_per_symbol=period,
        symbol_rate_hz=hertz / period if hertz and period else None,
        offset=float(offset),
        bandwidth=float(bandwidth),
        baseband=baseband.samples,
        baseband_rate=baseband.rate / step,
        symbols=verdict.symbols,
    )
