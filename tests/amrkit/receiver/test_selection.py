import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amrkit.cli import main
from amrkit.receiver import classify
from amrkit.recordings import Recording, open_recording
from amrkit.recordings.clock import format_time
from amrkit.recordings.parts import by_tuning, excerpt
from simulate.scenes import Emission, compose

SENT = [
    Emission("QPSK", 20_000, 60_000, 0.2, 20),
    Emission("BPSK", 220_000, 60_000, 0.2, 20),
    Emission("8PSK", 210_000, 80_000, -0.3, 40, 25),
]


@pytest.fixture(scope="module")
def iq():
    return compose(SENT, 400_000, rng=0)


def test_a_time_selects_signals_and_leaves_their_places_as_in_the_whole(iq):
    found = classify(iq, 1e5, time=(2, None))
    assert [signal.modulation for signal in found] == ["8PSK", "BPSK"]
    assert [signal.start_s for signal in found] == pytest.approx([2.1, 2.2], abs=0.002)


def test_a_band_is_in_radio_frequencies_where_the_centre_is_known(iq):
    (by_offset,) = classify(iq, 1e5, band=(-33e3, -27e3))
    (signal,) = classify(iq, 1e5, center_frequency=7e6, band=(6.967e6, 6.973e6))
    assert (signal.modulation, by_offset.offset_hz) == ("8PSK", pytest.approx(-30e3, abs=20))
    assert (signal.frequency_hz, signal.symbol_rate_hz) == pytest.approx((6.97e6, 2500), abs=20)
    assert (signal.start_sample, signal.n_samples) == pytest.approx((210_000, 80_000), abs=200)
    assert signal.power_dbfs == pytest.approx(-21, abs=0.3)


def test_a_band_of_real_audio(iq):
    (signal,) = classify(iq.real, 1e5, band=(27e3, 33e3))
    assert (signal.modulation, signal.offset_hz) == ("8PSK", pytest.approx(30e3, abs=20))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"time": (5, 6)}, "it lasts 4 s"),
        ({"time": (2, 1)}, "start before it ends"),
        ({"time": (-1, 1)}, "start at 0 or later"),
        ({"time": 3}, "pair of numbers"),
        ({"band": (433e6, 434e6)}, "between -50000 and 50000 Hz"),
        ({"band": (0, 1), "sample_rate": None}, "needs its sample rate"),
    ],
)
def test_a_selection_that_cannot_be_met_names_the_cause(iq, options, cause):
    with pytest.raises(ValueError, match=cause):
        classify(iq, **{"sample_rate": 1e5} | options)


def test_what_lies_outside_the_time_is_not_read(tmp_path):
    np.r_[np.full(100, np.nan), np.arange(100) * (1 + 2j), np.nan].astype(np.complex64).tofile(
        tmp_path / "a.cf32"
    )
    recording = open_recording(tmp_path / "a.cf32", format="cf32", sample_rate=100)
    assert excerpt(recording, (1, 2)).read().real.tolist() == list(range(100))


@given(
    st.integers(0, 69_000), st.integers(1, 80_000), st.booleans(), st.sets(st.integers(1, 70_000))
)
def test_parts_hold_exactly_their_samples(start, count, can_seek, retunes):
    samples = np.arange(70_000) * (1 + 2j)
    recording = replace(
        Recording.from_samples(samples, 1), retunings=[(k, k) for k in sorted(retunes)]
    )
    recording = recording if can_seek else replace(recording, chunks_from=None)
    parts = [
        (part.first_sample, part.read())
        for part in by_tuning(excerpt(recording, (start, start + count)))
    ]
    assert np.array_equal(
        np.concatenate([part for _, part in parts]), samples[start : start + count]
    )
    assert all(part[0].real == first for first, part in parts)


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("gqrx_20250607_080910_1000_100_fc.raw", "2025-06-07T08:09:11.000000Z"),
        ("20250607T080910Z_100sps.cf32", "2025-06-07T08:09:11.000000Z"),
        ("20250607_080910_100sps.cf32", None),  # its zone is unknown
        ("20251307T080910Z_100sps.cf32", None),
    ],
)
def test_times_in_names(tmp_path, name, time):
    compose([], 200, rng=0).tofile(tmp_path / name)
    found = open_recording(tmp_path / name).time_at(100)
    assert (found and format_time(found)) == time


def test_annotating_a_part_keeps_the_annotations_of_the_rest(iq, tmp_path, capsys):
    path = tmp_path / "a_100ksps.cf32"
    iq.tofile(path)
    assert main(["classify", str(path), "--annotate"]) == 0
    capsys.readouterr()
    part = ["--time", "2:3", "--band", "-40k:-20k", "--plot", "--out", str(tmp_path)]
    assert main(["classify", str(path), "--annotate", "--json", *part]) == 0
    assert json.loads(capsys.readouterr().out)["modulation"] == "8PSK"
    annotations = json.loads(path.with_suffix(".sigmf-meta").read_text())["annotations"]
    assert [item["core:label"] for item in annotations] == ["QPSK", "8PSK", "BPSK"]


def test_a_band_that_a_burst_fills_gives_its_true_snr():
    iq = compose(
        [Emission("OOK", 400_000, 40_000, 0.1, 100, 35, {"pulse": "rect"})], 1_200_000, rng=0
    )
    (signal,) = classify(iq, 1, band=(0.075, 0.117))
    assert signal.snr_db == pytest.approx(35 - 10 * np.log10(100 * signal.bandwidth), abs=2)
