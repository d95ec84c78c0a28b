"""From a stretch of a track to its transmissions, each named from all of it.

Whether a gap ends a transmission depends on what is sent: on-off keying and speech have pauses
of their own. So bursts that follow one another closely are first named together.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from amrkit.receiver.baseband import MAX_BASEBAND, OVERSAMPLING, Piece, Surroundings, extract
from amrkit.receiver.detect.detector import SURE_DETECTION
from amrkit.receiver.recognise.findings import (
    FAR_APART,
    LONG_CYCLES,
    PAUSING,
    Finding,
    named_alike,
    weight_of,
)
from amrkit.receiver.recognise.observation import NOISE, UNKNOWN
from amrkit.receiver.recognise.recogniser import Judge
from amrkit.receiver.signals import same_name
from amrkit.receiver.track import bursts
from amrkit.receiver.track.stretches import Stretch
from amrkit_core.dsp.prefix import find_prefix
from amrkit_core.dsp.spectra import TINY, quantile

_PULSE_CYCLES = 30  # duration times bandwidth, under which a burst holds no message of its own
_TRAIN, _PACKET_CYCLES = 16, 300  # so many nameless bursts, each shorter than this, are one signal
_IDLE_CYCLES = 100_000  # 5 ms of a 20 MHz carrier, which time division may leave empty
_SLOT, _ONE_CLOCK = 14, 0.7  # symbols in such a carrier's bursts, and their clocks' coherence
_DWARFED = 100
_MOST_PIECES = 9
_SCRAP_CYCLES = 2000
_CLUTTER_RUN = 10
_PAUSE_PULSES = 24  # the longest pause in an on-off code, in its shorter pulses
_PAUSE_CHIPS = 40
_SWEEP_PAUSE = 0.5  # of a sweep
_SPEECH_PAUSE_CYCLES = 4000  # 1.5 s of telephone speech
_PIECE_CYCLES = MAX_BASEBAND / OVERSAMPLING
_FLOOR_RISE = 3  # of a passband's noise over what the detector took for the noise
_LEAST_SCORE = 0.12  # the detector's, over a burst, for it to be named at all
_NAMED_SHARE = 0.25  # of a reading, which must be named for the name to stand for it
_WHOLE_BAND = 0.85  # cycles per sample
_LINE_WIDTH = 2e-3  # the same: eight of the detector's bins
_LIKELY = 0.7  # the confidence from which one layer's name is taken


Reader = Callable[[int, int], list[Finding]]
"""Gives the findings between two indices of a stretch."""


def transmissions(stretch: Stretch, judge: Judge) -> list[Finding]:
    """Return the transmissions in a stretch, in order."""
    found = [f for f in _as_cut(stretch, judge) if not _is_mixer_offset(f, stretch)]
    if not found or not (layers := stretch.layers()):
        return found
    has_floor = layers[0].noise > _FLOOR_RISE * stretch.noise
    if any(finding.is_sure or _is_telling(finding) for finding in found):
        is_steady = has_floor and len(stretch.intervals) < _TRAIN  # noise is not keyed
        return _as_cut(layers[0], judge) if is_steady and _is_noise(layers[1], judge) else found
    above, below = (list(filter(_is_telling, _as_cut(layer, judge))) for layer in layers)
    if has_floor and bool(above) != bool(below):
        named, layer = (above, layers[0]) if above else (below, layers[1])
        on_air = np.diff(layer.intervals).sum() * stretch.channel.decimation
        if sum(finding.stop - finding.start for finding in named) > _NAMED_SHARE * on_air:
            return named
    # One signal that fades is best named where it is strong.
    for finding in found:
        inside = [f for f in above if finding.start <= (f.start + f.stop) / 2 < finding.stop]
        if (
            not finding.verdict.is_named
            and sum(f.energy for f in inside) > _NAMED_SHARE * finding.energy
        ):
            best = max(inside, key=lambda f: f.energy)
            finding.readings, finding.votes = best.readings, best.votes
    return found


def _is_mixer_offset(finding: Finding, stretch: Stretch) -> bool:
    """Return whether it is a receiver's offset, which may step: a faint, bare line at 0 Hz."""
    baseband, is_bare = finding.baseband, finding.name in ("CW", "OOK", UNKNOWN)
    is_faint = baseband.power < stretch.noise * stretch.channel.decimation  # than all of the noise
    is_line = stretch.bandwidth < _LINE_WIDTH * stretch.channel.decimation
    if not (stretch.dc and is_bare and is_faint and is_line):
        return False
    if finding.is_sure:
        return finding.name == "CW" and abs(finding.tuning[0]) * (finding.stop - finding.start) < 1
    return abs(baseband.centre) < baseband.bandwidth / 2


def _is_telling(finding: Finding) -> bool:
    """Return whether a finding has a likely name, other than that of any short piece of noise."""
    verdict = finding.verdict
    is_scrap = finding.name == "CW" or (finding.name == "OFDM" and finding.cycles < _SCRAP_CYCLES)
    return verdict.is_named and verdict.confidence > _LIKELY and not is_scrap


def _is_noise(stretch: Stretch, judge: Judge) -> bool:
    """Return whether the longest interval of a stretch holds only noise."""
    start, stop = max(
        stretch.intervals.tolist(), key=lambda ends: ends[1] - ends[0], default=(0, 0)
    )
    found = _read(stretch, start, stop, (start, stop), judge)
    return found is not None and found.name == NOISE


def _as_cut(stretch: Stretch, judge: Judge) -> list[Finding]:
    intervals, decimation = stretch.intervals, stretch.channel.decimation
    if not len(intervals):
        return []
    name = cache(lambda start, stop: _name(stretch, start, stop, judge))
    pause = _PAUSE_PULSES * float(quantile(intervals[:, 1] - intervals[:, 0], 0.3))
    packets = bursts.across_fades(intervals, stretch.bandwidth)
    if carrier := _idle_carrier(stretch, packets, name):
        return carrier

    def read_group(start: int, stop: int) -> list[Finding]:
        group = packets[slice(*np.searchsorted(packets[:, 0], [start, stop]))]
        limit = _pause_within(stretch, group, pause, name) if len(group) > 1 else 0
        return [
            replace(found, pause=max(_own_pause(found, pause * decimation), limit * decimation))
            for found in _until_clutter(stretch, bursts.link(group, limit), name)
        ]

    powers, cycles = stretch.powers(packets), np.diff(packets)[:, 0] * stretch.bandwidth
    is_long = np.minimum(cycles[1:], cycles[:-1]) > LONG_CYCLES
    is_other = is_long & (np.abs(np.diff(np.log(powers + TINY))) > np.log(FAR_APART))
    return named_alike(_until_clutter(stretch, bursts.link(packets, pause * ~is_other), read_group))


def _idle_carrier(stretch: Stretch, packets: NDArray[np.intp], name: Reader) -> list[Finding]:
    """Return bursts as one if they are a lightly loaded OFDM carrier's: few symbols, one clock."""
    if len(packets) < _TRAIN:
        return []
    start, stop = int(packets[0, 0]), int(packets[-1, 1])
    longest_gap, length = np.max(packets[1:, 0] - packets[:-1, 1]), np.median(np.diff(packets))
    if longest_gap * stretch.bandwidth > _IDLE_CYCLES:
        return []
    if length * stretch.bandwidth > _PACKET_CYCLES:
        prefix = find_prefix(stretch.channel.samples[start:stop], stretch.bandwidth)
        if (
            not prefix
            or length > _SLOT * prefix.period
            or prefix.coherence(packets - start) < _ONE_CLOCK
        ):
            return []
    pause = 2.0 * longest_gap * stretch.channel.decimation
    return [replace(found, pause=pause) for found in name(start, stop) if found.name == "OFDM"]


def _until_clutter(stretch: Stretch, spans: NDArray[np.intp], read: Reader) -> list[Finding]:
    """Read `spans` from the strongest down, until a run of them shows that the rest is clutter.

    One that is long and surely detected is always read.
    """
    found: list[Finding] = []
    n_idle = 0
    energies = stretch.powers(spans) * np.diff(spans)[:, 0]
    for start, stop in spans[np.argsort(-energies, kind="stable")].tolist():
        if n_idle >= _CLUTTER_RUN and (
            (stop - start) * stretch.bandwidth < _PACKET_CYCLES
            or stretch.score(start, stop) < SURE_DETECTION
        ):
            continue
        found += (new := read(start, stop))
        n_idle = 0 if any(map(_is_worth_more, new)) else n_idle + bool(new)
    return sorted(found, key=lambda finding: finding.start)


def _is_worth_more(finding: Finding) -> bool:
    """Return whether a finding has a name, or is long and well detected enough to do without."""
    if finding.score < SURE_DETECTION:
        return finding.is_sure
    return finding.verdict.is_named or (finding.name != NOISE and finding.cycles > _PACKET_CYCLES)


def _own_pause(finding: Finding, pulse_pause: float) -> float:
    """Return the longest pause, in samples of the recording, that this kind of signal makes."""
    verdict, baseband = finding.verdict, finding.baseband
    if verdict.modulation == "AM-SSB":
        return _SPEECH_PAUSE_CYCLES / baseband.bandwidth
    if verdict.modulation == "OOK":
        chips = _PAUSE_CHIPS / (
            verdict.rate * baseband.rate if verdict.rate else baseband.bandwidth / 4
        )
        return min(pulse_pause, chips)
    if verdict.modulation == "chirp":  # the ends of its sweeps may pass outside the band
        return pulse_pause / _PAUSE_PULSES * _SWEEP_PAUSE
    return 0.0


def _pause_within(
    stretch: Stretch,
    group: NDArray[np.intp],
    pause: float,
    name: Reader,
) -> float:
    """Return the longest gap in a group of bursts that does not end a transmission."""
    lengths, decimation = group[:, 1] - group[:, 0], stretch.channel.decimation
    if pause / _PAUSE_PULSES * stretch.bandwidth < _PULSE_CYCLES:  # these may be chips
        for found in name(int(group[0, 0]), int(group[-1, 1])):
            if found.is_sure and found.name == "OOK":
                return _own_pause(found, pause * decimation) / decimation
    is_train = len(group) >= _TRAIN
    order = np.argsort(lengths)
    longest = [-1] if lengths[order[-2]] * stretch.bandwidth < _PACKET_CYCLES else [-1, -2]
    ranks = np.array([1, 2, 3]) * len(group) // 4 if is_train else longest
    sample = [found for ends in group[order[ranks]].tolist() for found in name(*ends)]
    bandwidth = min([stretch.bandwidth, *(f.baseband.bandwidth * decimation for f in sample)])
    cycles = np.median(lengths) * bandwidth
    if cycles >= _PULSE_CYCLES and any(f.is_sure and f.name not in PAUSING for f in sample):
        return 0
    whole = name(int(group[0, 0]), int(group[-1, 1]))
    is_nameless = cycles < _PACKET_CYCLES and not any(map(_is_telling, sample))
    if is_train and any(f.name == "OFDM" or (is_nameless and f.name != "chirp") for f in whole):
        return pause
    limit = _own_pause(whole[0], pause * decimation) / decimation if whole else 0
    return limit or pause * (cycles < _PULSE_CYCLES)


def _name(stretch: Stretch, start: int, stop: int, judge: Judge) -> list[Finding]:
    """Return one unbroken burst as one transmission or, where its modulation changes, as more."""
    if stretch.score(start, stop) < _LEAST_SCORE:
        return []
    is_pulse = (stop - start) * stretch.bandwidth < _PULSE_CYCLES
    if is_pulse and stretch.longest_beside(start, stop) > _DWARFED * (stop - start):
        return []  # a click, whose boxes are that other burst's
    length = int(_PIECE_CYCLES / stretch.bandwidth * 1.25)
    n_pieces = round((stop - start) / length + 0.25)
    if n_pieces <= 1:
        found = _read(stretch, start, stop, (start, stop), judge)
        return [found] if found else []
    merged = _in_pieces(stretch, start, stop, length, min(n_pieces, 3), judge)
    if n_pieces > 3 and not any(found.verdict.is_named for found in merged):  # look between those
        return _in_pieces(stretch, start, stop, length, min(n_pieces + 1, _MOST_PIECES), judge)
    return merged


def _in_pieces(
    stretch: Stretch, start: int, stop: int, length: int, n_pieces: int, judge: Judge
) -> list[Finding]:
    """Return the findings of evenly spaced pieces of a burst, joined where they do not differ."""
    shares = np.linspace(start, stop, n_pieces + 1).astype(int).tolist()
    starts = np.linspace(start, stop - length, n_pieces).astype(int).tolist()
    merged: list[Finding] = []
    for k, first in enumerate(starts):
        if found := _read(
            stretch, first, first + length, (shares[k], shares[k + 1]), judge, (start, stop)
        ):
            if merged and found.differs_from(merged[-1]):
                change = _change_point(
                    stretch, starts[k - 1], first + length, merged[-1].name, judge
                )
                merged[-1].stop = found.start = change
                merged.append(found)
            else:
                merged.append(merged.pop().joined(found) if merged else found)
    return merged


def _change_point(stretch: Stretch, start: int, stop: int, before: str, judge: Judge) -> int:
    """Return the sample of the recording at which the name `before` stops holding, by bisection."""
    reach = int(_PIECE_CYCLES / 16 / stretch.bandwidth)
    while stop - start > 2 * reach:
        middle = (start + stop) // 2
        found = _read(stretch, middle - reach, middle + reach, (start, stop), judge)
        start, stop = (middle, stop) if found and found.name == before else (start, middle)
    return stretch.time((start + stop) // 2)


def _read(
    stretch: Stretch,
    start: int,
    stop: int,
    share: tuple[int, int],
    judge: Judge,
    burst: tuple[int, int] | None = None,
) -> Finding | None:
    """Return the finding for the `share` of a `burst` for which one piece of it stands."""
    channel = stretch.channel
    band = stretch.band(start, stop)
    baseband = extract(channel.samples[start:stop], band)
    if baseband is None:
        return None
    times = [stretch.time(index) for index in (start, stop, *share)]
    tuned = float(channel.frequency_at((times[0] + times[1]) / 2))
    piece = Piece(times[0], times[1], baseband.within(tuned, channel.decimation))
    if piece.baseband.bandwidth > _WHOLE_BAND:
        piece.samples = channel.samples[start:stop] + np.complex64(stretch.dc)
    piece.is_switched = stretch.is_switched(*burst or (start, stop))
    whole = Surroundings(
        channel.samples[slice(*burst or (start, stop))], stretch.bandwidth, channel.decimation, band
    )
    piece.surroundings = whole if burst and start == burst[0] else None
    verdict = judge(piece)
    # What judging needed is let go.
    piece = Piece(piece.start, piece.stop, replace(piece.baseband), None, piece.is_switched)
    piece.surroundings = whole if verdict.waveform == "OFDM" else None  # whose symbols are long
    if verdict.waveform == "FM":  # whose peaks swing past the recogniser's filter
        piece.surroundings = whole._replace(samples=channel.samples[start:stop].copy())
    if len(channel.times) > 1:
        piece.retuning = np.array([channel.times, np.subtract(channel.frequencies, tuned)])
    name = same_name(verdict.modulation)
    middle = sum(baseband.occupied) / 2 + verdict.carrier_shift(baseband)
    tunings = sorted(channel.frequency_at(np.array(times[2:])) + middle / channel.decimation)
    reach = (band.high - band.low) / channel.decimation / 2
    return Finding(
        track=stretch.track.number,
        start=times[2],
        stop=times[3],
        readings={name: (piece, verdict)},
        votes={name: weight_of(piece, verdict) * (share[1] - share[0]) / (stop - start)},
        tuning=(float(tunings[0]), float(tunings[1])),
        band=(tunings[0] - reach, tunings[1] + reach),
        score=stretch.score(*share),
        pause=0.0,
        course=(((times[0] + times[1]) / 2, tuned + middle / channel.decimation),),
    )
