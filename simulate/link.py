"""Every setting of a simulated link: waveform, channel and impairments."""

import math
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amrkit_core.checks import check_choice, check_count

Range = float | tuple[float, float]
"""A fixed value, or (low, high) from which each frame draws its own."""

CHANNELS = ("awgn", "rayleigh", "rician", "multipath", "doppler", "rayleigh-envelope")
PULSES = ("rrc", "rect")


def _ranged(default: Range | None, low: float, high: float) -> Any:
    return field(default=default, metadata={"limits": (low, high)})


@dataclass(frozen=True, kw_only=True)
class Link:
    """Settings of `generate`. Each of type `Range` is a number or a ``(low, high)`` pair.

    Attributes
    ----------
    channel : str
        "awgn"; "rayleigh" and "rician", one complex gain per frame; "multipath", a Rayleigh
        gain per path; "doppler", flat Rayleigh fading that varies within the frame; or
        "rayleigh-envelope", a real Rayleigh amplitude per sample.
    samples_per_symbol : Range
        May be fractional. Analogue, OFDM and chirp signals have no symbols of their own: their
        audio or chip rate takes the place of the symbol rate.
    pulse : {"rrc", "rect"}
    roll_off : Range
        Of the root-raised-cosine pulse, to the nearest 0.01.
    index : Range, optional
        Of 2FSK to 32FSK, and of GFSK: tone spacing over symbol rate. By default 1, or as much
        as the sample rate holds.
    bt : Range, optional
        Of GFSK (by default 0.5) and GMSK (0.3), to the nearest 0.01.
    am_depth : Range
        Peak of the message over the carrier's amplitude.
    fm_deviation : Range
        Peak deviation over the audio sample rate.
    n_subcarriers, cyclic_prefix : int, float
        OFDM's FFT size, and its prefix as a share of that. 13/16 of the carriers are used.
    chirp_length : Range
        Chips per sweep.
    k_factor : Range
        Of "rician": direct over scattered power, linear.
    doppler : Range, optional
        Largest Doppler shift in cycles per sample, for any complex fading channel. By default
        0.001 for "doppler" and none for the others.
    path_delays, path_powers_db : tuple of float
        Of "multipath". Delays are in symbols; powers are scaled to sum to one.
    phase : Range
        Carrier phase in radians.
    carrier_offset, carrier_drift : Range
        In cycles per sample, and cycles per sample squared.
    timing_offset : Range, optional
        In symbols. By default random where frames are oversampled, otherwise 0.
    clock_offset : Range
        Of the symbol clock, in parts per million.
    phase_noise : Range
        Standard deviation of the phase's random step per sample, in radians.
    iq_gain_db, iq_phase : Range
        Gain of Q over I, and their departure from a right angle in radians.
    dc : Range
        Amplitude of a constant of random phase, relative to a signal of unit power.
    clipping : Range, optional
        Level at which I and Q are each cut off, relative to the frame's RMS amplitude.
    """

    channel: str = "awgn"
    samples_per_symbol: Range = _ranged(1, 1, 100_000)
    pulse: str = "rrc"
    roll_off: Range = _ranged(0.35, 0, 1)
    index: Range | None = _ranged(None, 0.01, 1000)
    bt: Range | None = _ranged(None, 0.1, 10)
    am_depth: Range = _ranged(0.8, 0.01, 100)
    fm_deviation: Range = _ranged(0.5, 0.001, 100)
    n_subcarriers: int = 64
    cyclic_prefix: float = 0.25
    chirp_length: Range = _ranged(128, 2, 1e6)
    k_factor: Range = _ranged(4, 0, 1e6)
    doppler: Range | None = _ranged(None, 0, 0.25)
    path_delays: tuple[float, ...] = (0.0, 0.4, 1.1)
    path_powers_db: tuple[float, ...] = (0.0, -6.0, -12.0)
    phase: Range = _ranged((0, 2 * math.pi), -2 * math.pi, 2 * math.pi)
    carrier_offset: Range = _ranged(0, -0.5, 0.5)
    carrier_drift: Range = _ranged(0, -0.01, 0.01)
    timing_offset: Range | None = _ranged(None, -1, 1)
    clock_offset: Range = _ranged(0, -1e5, 1e5)
    phase_noise: Range = _ranged(0, 0, math.pi)
    iq_gain_db: Range = _ranged(0, -20, 20)
    iq_phase: Range = _ranged(0, -1, 1)
    dc: Range = _ranged(0, 0, 1e6)
    clipping: Range | None = _ranged(None, 0.001, 1000)

    def __post_init__(self) -> None:
        tidy: dict[str, Any] = {
            "channel": check_choice("channel", self.channel, CHANNELS),
            "pulse": check_choice("pulse", self.pulse, PULSES),
            "n_subcarriers": check_count("n_subcarriers", self.n_subcarriers, 8, 1 << 15),
            "path_delays": tuple(map(float, self.path_delays)),
            "path_powers_db": tuple(map(float, self.path_powers_db)),
        }
        for setting in fields(self):
            value = getattr(self, setting.name)
            if setting.metadata and not (value is None and setting.default is None):
                tidy[setting.name] = _check_range(setting.name, value, *setting.metadata["limits"])
        vars(self).update(tidy)
        if not 0 <= self.cyclic_prefix <= 1:
            raise ValueError(f"cyclic_prefix must be from 0 to 1, not {self.cyclic_prefix}")
        if not 0 < len(self.path_delays) == len(self.path_powers_db):
            raise ValueError("path_delays and path_powers_db must have one value for each path")
        if not all(0 <= delay <= 1000 for delay in self.path_delays):
            raise ValueError("path_delays must be from 0 to 1000 symbols")
        if not all(abs(power) <= 200 for power in self.path_powers_db):
            raise ValueError("path_powers_db must be from -200 to 200")
        if self.doppler and self.channel in ("awgn", "rayleigh-envelope"):
            raise ValueError(f"doppler needs a complex fading channel, not {self.channel!r}")

    @classmethod
    def from_options(cls, **options: Any) -> "Link":
        """Return a link, listing the valid settings if one is mistyped."""
        cls.check_names(options)
        return cls(**options)

    @classmethod
    def check_names(cls, options: dict[str, Any]) -> None:
        """Refuse any key that is not a setting."""
        valid = [setting.name for setting in fields(cls)]
        if stray := [name for name in options if name not in valid]:
            raise ValueError(f"unknown setting {stray[0]!r}; choose from {', '.join(valid)}")

    @property
    def at_symbol_rate(self) -> bool:
        """Whether each sample of a linear modulation is exactly one symbol."""
        return self.samples_per_symbol == 1 and not self.timing_offset and not self.clock_offset

    @property
    def is_flat(self) -> bool:
        """Whether the channel is one complex gain per frame."""
        return self.channel in ("awgn", "rayleigh", "rician") and not self.doppler


def _check_range(name: str, value: Any, low: float, high: float) -> Range:
    ends = list(value) if isinstance(value, tuple | list | np.ndarray) else [value, value]
    numbers = len(ends) == 2 and all(isinstance(end, Real) for end in ends)
    if not numbers or not low <= ends[0] <= ends[1] <= high:
        raise ValueError(
            f"{name} must be a number or (low, high) from {low:g} to {high:g}, not {value!r}"
        )
    return float(ends[0]) if ends[0] == ends[1] else (float(ends[0]), float(ends[1]))


def draw(value: Range, n_frames: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Return a setting's value for each frame."""
    if isinstance(value, tuple):
        return rng.uniform(value[0], value[1], n_frames)
    return np.full(n_frames, float(value))
