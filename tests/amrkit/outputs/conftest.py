import pytest

from amrkit.receiver.signals import Signal


@pytest.fixture
def make_signal():
    """Return a maker of signals as found in a recording of 1 MS/s."""

    def make(start_sample=100, **changes):
        values = {
            **{"file": "a", "n_samples": 200, "offset_hz": 1e5, "bandwidth_hz": 2e4},
            **{"power_dbfs": -20.0, "snr_db": 15.0, "modulation": "QPSK", "family": "PSK"},
            **{"confidence": 0.9, "samples_per_symbol": 80.0, "symbol_rate_hz": 12500.0},
            **{"emitter": 1, "offset": 0.1, "bandwidth": 0.02},
        }
        return Signal(start_sample=start_sample, **values | changes)

    return make
