import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amrkit.receiver import classify
from amrkit.receiver.baseband import Band, extract
from amrkit.receiver.channelise import Channel, RowSpectra
from amrkit.receiver.detect.detector import Box
from amrkit.receiver.track.bursts import on_intervals, steady_level
from amrkit.receiver.track.tracks import extend
from simulate.scenes import Emission, compose, eight_bit

ROW = 65_536


def box(row, centre, width=0.01):
    return Box(row * ROW, (row + 1) * ROW, centre, width, 0.9, 1.0, centre)


def follow(rows):
    tracks = []
    for row in rows:
        tracks += extend(tracks, row)
    return tracks


def energy(levels, seed=0):
    return (levels * np.random.default_rng(seed).exponential(size=len(levels))).astype(np.float32)


def test_neighbours_keep_their_own_tracks_through_a_pause_and_a_drift():
    rows = [[box(k, 0.1 + 0.002 * k), box(k, 0.112 + 0.002 * k)][: 1 + (k != 7)] for k in range(20)]
    tracks = follow(rows)
    assert [len(track.boxes) for track in tracks] == [20, 19]
    assert tracks[0].drift(0) == pytest.approx((0.002 / ROW, 0.099))


def test_a_track_ends_after_a_long_silence():
    assert len(follow([[box(0, 0.1)], [box(60, 0.1)]])) == 2


def test_noise_starts_no_burst():
    assert not len(on_intervals(energy(np.ones(5_000_000)), 1.0)[0])


@pytest.mark.parametrize(("snr", "tolerance"), [(1, 100), (10, 10), (1e4, 2)])
def test_the_edges_of_bursts(snr, tolerance):
    intervals, noise = on_intervals(energy(1 + snr * np.repeat([0, 1, 0, 1, 0], 2000)), 1.2)
    assert intervals == pytest.approx(np.array([[2000, 4000], [6000, 8000]]), abs=tolerance)
    assert noise == pytest.approx(1, rel=0.1)


def test_a_slow_fade_is_no_end():
    fading = 30 * np.cos(np.linspace(-0.2, np.pi + 0.2, 900)) ** 6
    assert len(on_intervals(energy(1 + np.pad(fading, 300)), 1.0)[0]) == 1


def test_a_steady_level_is_found_only_under_bursts():
    assert steady_level(energy(np.full(20_000, 5.0))) is None
    assert steady_level(energy(np.repeat([5.0, 20, 5, 5], 5000))) == pytest.approx(5, rel=0.05)


@given(st.floats(-0.4, 0.4), st.floats(0.002, 0.1), st.floats(-1, 1))
def test_a_channel_follows_a_drifting_tone_without_a_break_in_phase(centre, width, drift):
    t = np.arange(6 * 4096)
    channel = Channel.tuned(centre, width, 0, 256)
    first, slope = channel.frequencies[0], drift * 0.01 / len(t)
    rows = RowSpectra(
        np.exp(2j * np.pi * (first * t + slope / 2 * (t - 8192).clip(0) ** 2)), 0, 256
    )
    channel.extend(rows, 8192)
    for stop in 16_384, len(t):
        channel.extend(rows, stop, first + slope * (stop - 8192))
    middle = channel.samples[64:-64]
    assert np.abs(middle - middle[0]).max() < 0.05
    assert abs(middle[0]) == pytest.approx(1, abs=0.01)


def test_a_baseband_is_measured():
    iq = compose([Emission("QPSK", 0, 20_000, -0.2, 10, 20)], 20_000, noise_dbfs=-40, rng=0)
    found = extract(iq, Band(-0.255, -0.145, (-0.5, 0.5), 1e-4))
    assert found.centre == pytest.approx(-0.2, abs=0.002)
    assert np.ptp(found.occupied) == pytest.approx(0.1167, rel=0.03)  # 99% at a roll-off of 0.35
    assert found.power == pytest.approx(1e-3, rel=0.05)


@pytest.mark.parametrize(("snr_db", "period"), [(4, 12), (9, 300)])
def test_a_weak_burst_is_not_broken_up(snr_db, period):
    (signal,) = classify(
        compose([Emission("QPSK", 20_000, 50_000, 0.1, period, snr_db)], 99_000, rng=0)
    )
    assert signal.n_samples == pytest.approx(50_000, rel=0.1)


def test_the_tones_and_harmonics_of_a_clipped_wide_fsk_are_one_signal():
    sent = Emission("2FSK", 30_000, 8000, 0.03, 40, 45, {"index": 14.3})
    (signal,) = classify(eight_bit(compose([sent], 70_000, rng=0), 2))
    assert signal.bandwidth > 0.357


def test_slow_pulses_are_linked_into_one_message():
    iq = compose([], 200_000, rng=0)
    for start in 40_000 + np.cumsum(np.random.default_rng(0).choice([1500, 2500], 36)):
        iq[start : start + 250] += 0.3 * np.exp(0.7j * np.arange(250))
    assert len(classify(iq)) == 1


def test_a_weak_burst_stays_whole_beside_a_stronger_one():
    levels = np.repeat([1, 100, 1, 3.6, 1], [2000, 5000, 2000, 20_000, 2000])
    energy = (levels * np.random.default_rng(0).exponential(size=len(levels))).astype(np.float32)
    intervals = on_intervals(energy, 1.0)[0]
    assert intervals == pytest.approx(np.array([[2000, 7000], [9000, 29_000]]), abs=200)
