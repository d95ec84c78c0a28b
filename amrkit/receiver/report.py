"""From the receiver's own units to the recording's: samples, hertz, seconds and full scale."""

import numpy as np

from amrkit.receiver.recognise.findings import Finding
from amrkit.receiver.signals import Signal
from amrkit.receiver.view import View
from amrkit.recordings.clock import format_time
from amrkit_core.dsp.spectra import decibels


def report(finding: Finding, gain: float, view: View) -> Signal:
    """Return a finding of this view, which had this gain, as a signal of the recording."""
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
