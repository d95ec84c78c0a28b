"""Runs the receiver along a recording of any length, a window at a time."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amrkit.receiver.analysis import Finding, analyse
from amrkit.receiver.detect.bursts import MAX_GAP
from amrkit.receiver.detect.detector import detect
from amrkit.receiver.detect.regions import Region
from amrkit.receiver.recognise.enrolment import as_recogniser
from amrkit.receiver.recognise.recogniser import Recogniser
from amrkit.receiver.signals import Signal
from amrkit.receiver.track.emitters import Emitters
from amrkit.recordings import Recording, open_recording
from amrkit_core.dsp.spectra import decibels, real_to_complex

BLOCK = 1 << 20
"""New samples in each window, which also keeps up to as many from before."""
_MARGIN = 2 * MAX_GAP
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
    for finding in findings(recording, as_recogniser(model), progress):
        signal = _report(finding, recording)
        signal.emitter = emitters.assign(signal)
        yield signal


def findings(
    recording: Recording, model: Recogniser, progress: Callable[[int], object] | None = None
) -> Iterator[Finding]:
    """Yield what is in `recording`. A real one is counted in complex samples, at half its rate."""
    step = 2 if recording.is_real else 1
    held: list[Finding] = []
    kept = np.empty(0, np.float32)
    origin = done = 0  # where the window starts, and before which all bursts have been taken
    for block, is_last in _blocks(recording, BLOCK * step):
        window = np.concatenate([kept, block]) if len(kept) else block
        samples, gain = _normalise(window)
        regions = detect(samples)
        cut = len(samples) if is_last else _cut(regions, len(samples))
        fresh = [
            region
            for region in regions
            if region.start < cut
            and region.stop > done - origin
            and (region.steady or not any(_continues(old, region, origin, gain) for old in held))
        ]
        earlier = list(held)
        for finding in analyse(samples, fresh, model):
            finding.region.power /= gain**2
            if not any(_absorbs(old, finding, origin) for old in earlier):
                held.append(finding.shifted(origin))
        if progress:
            progress(len(block))
        done, origin = origin + cut, origin + cut - _MARGIN
        kept = window[(cut - _MARGIN) * step :].copy()
        limit = _LONGEST_ON_PIPE if recording.n_samples is None else np.inf
        ended = [
            old for old in held if is_last or old.region.stop < done or old.region.length > limit
        ]
        held = [old for old in held if old not in ended]
        yield from sorted(ended, key=lambda old: old.region.start)


def _blocks(recording: Recording, size: int) -> Iterator[tuple[NDArray, bool]]:
    """Yield each block and whether it is the last, without waiting for the next to arrive."""
    n_read = 0
    for block in recording.blocks(size):
        n_read += len(block)
        is_last = len(block) < size or n_read == recording.n_samples
        yield block, is_last
    if not is_last:
        yield block[:0], True


def _normalise(window: NDArray) -> tuple[NDArray[np.complex64], float]:
    """Return a window as complex samples with a peak near 1, and the gain that took."""
    parts = window.view(np.float32)
    exponent = -int(np.frexp(max(parts.max(), -parts.min()))[1])
    if abs(exponent) > 6:
        window = np.ldexp(parts, exponent).view(window.dtype)
    gain = 2.0**exponent if abs(exponent) > 6 else 1.0
    return window if window.dtype.kind == "c" else real_to_complex(window), gain


def _cut(regions: list[Region], n_samples: int) -> int:
    """Return the sample from which bursts are left for the next window to see whole."""
    cut = n_samples - _MARGIN
    for region in sorted(regions, key=lambda region: -region.start):
        if region.start < cut < region.stop and region.start > n_samples - BLOCK + 2 * _MARGIN:
            cut = region.start
    return cut


def _continues(old: Finding, region: Region, origin: int, gain: float) -> bool:
    """Return whether `region` is more of `old`, which is then lengthened."""
    box = old.region
    is_same_band = region.shared_band(box) > 0 and region.is_centred_like(box)
    fading = 30 if region.steady else 4
    is_as_strong = 1 / fading < region.power / gain**2 / box.power < fading
    if not (is_same_band and is_as_strong and origin + region.start < box.stop - _MARGIN // 2):
        return False
    box.stop = max(box.stop, origin + region.stop)
    return True


def _absorbs(old: Finding, new: Finding, origin: int) -> bool:
    """Return whether `new` is `old` seen again; if so `old` takes its end and the surer verdict."""
    if not _continues(old, new.region, origin, 1.0):
        return False
    if (new.verdict.is_named, new.verdict.confidence) > (
        old.verdict.is_named,
        old.verdict.confidence,
    ):
        old.baseband, old.verdict = new.baseband, new.verdict
    return True


def _report(finding: Finding, recording: Recording) -> Signal:
    region, baseband, verdict = finding.region, finding.baseband, finding.verdict
    step = 2 if recording.is_real else 1
    offset = (baseband.centre + verdict.carrier * baseband.rate + 0.5) % 1 - 0.5
    offset = offset / 2 + 0.25 if recording.is_real else offset
    bandwidth = baseband.bandwidth / step
    period = step / (verdict.rate * baseband.rate) if verdict.rate else None
    hertz = recording.sample_rate
    return Signal(
        file=recording.name,
        start_sample=int(region.start * step),
        n_samples=int(region.length * step),
        offset_hz=hertz and float(offset * hertz),
        bandwidth_hz=hertz and float(bandwidth * hertz),
        power_dbfs=float(10 * np.log10(region.power)),
        snr_db=float(decibels(baseband.snr)),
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
