"""Training examples: simulated scenes passed through the receiver's own detector and front end."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from amrkit.receiver.channelise import Baseband, extract
from amrkit.receiver.detect.detector import detect
from amrkit.receiver.detect.regions import Region
from amrkit.receiver.recognise.cyclic import CyclicFeatures
from amrkit.receiver.recognise.observation import NOISE, UNKNOWN, observe
from amrkit.receiver.recognise.ranker import RateRanker, with_class
from simulate.modulations import MODULATIONS
from simulate.scenes import Emission, random_scene

CLASSES = (*(name for name in MODULATIONS if name != "CPFSK"), NOISE, UNKNOWN)  # CPFSK is MSK
RATE_TOLERANCE = 0.012


def _match(regions: list[Region], emissions: list[Emission], n_samples: int) -> Region | None:
    """Return the region that holds most of the transmission, if one holds enough of it."""
    sent = emissions[0]
    boxes = [Region(e.start, e.start + e.n_samples, 0, 0, 0, 0) for e in emissions]
    shortest = min(0.5 * sent.n_samples, 14 * (sent.samples_per_symbol or 150))
    slack = 0.1 if sent.modulation == "AM-SSB" else 0.002

    def energy(region: Region) -> float:
        during = sum(region.shared_time(box) for box in boxes)
        apart = abs((region.centre - sent.offset + 0.5) % 1 - 0.5)
        is_floor = region.steady and (
            (region.probe and sent.n_samples < n_samples)
            or (region.width == 1 and _is_narrow(regions, sent))
        )
        if is_floor or apart > region.width + slack or during < shortest:
            return 0.0
        if during < (0.8 if region.steady else 0.3) * region.length:
            return 0.0
        return during * region.power * (2 if region.steady else 1)

    everything = regions + [inner for region in regions for inner in region.fallback]
    best = max(everything, key=energy, default=None)
    return best if best and energy(best) else None


def _is_narrow(regions: list[Region], sent: Emission) -> bool:
    """Return whether a transmission leaves part of the band free."""
    return len(regions) > 1 or (sent.modulation != "OFDM" and (sent.samples_per_symbol or 9) > 2.5)


def _basebands(
    names: Sequence[str], seed: Sequence[int]
) -> Iterator[tuple[str, Baseband, float | None]]:
    """Yield the class, baseband and symbol rate of what the detector finds in a scene of each."""
    rng = np.random.default_rng(seed)
    for name in names:
        iq, emissions = random_scene(name, rng)
        regions = detect(iq)
        period = emissions[0].samples_per_symbol if emissions else None
        if emissions:
            region = _match(regions, emissions, len(iq))
        else:  # what is narrow in a scene of noise may be a spur, which is a true carrier
            regions = [
                region
                for region in regions
                if region.width > (0.01 if abs(region.centre) > 0.002 else 0.004)
            ]
            region = regions[rng.integers(len(regions))] if regions else None
        baseband = region and extract(iq, region, region.probe if name == NOISE else None)
        if baseband:
            yield name, baseband, period and 1 / (period * baseband.rate)


def rate_examples(names: Sequence[str], seed: Sequence[int]) -> tuple[NDArray, NDArray]:
    """Return descriptions of candidate rates, and whether each is the true one."""
    rows, truths = [], []
    for number, (name, baseband, rate) in enumerate(_basebands(names, seed)):
        if rate:
            cyclic = CyclicFeatures(baseband)
            candidates = cyclic.candidates()
            # The ranker is asked both before and after the modulation is known.
            rows.append(
                with_class(cyclic.describe(candidates), name if number % 2 else None, CLASSES)
            )
            truths.append(np.abs(candidates / rate - 1) < RATE_TOLERANCE)
    return np.vstack(rows, dtype=np.float16), np.concatenate(truths).astype(np.intp)


def class_examples(
    names: Sequence[str], seed: Sequence[int], ranker: RateRanker
) -> tuple[NDArray, NDArray]:
    """Return the recogniser's features, and the number of each row's class."""
    found = [
        (observe(baseband, ranker).features, CLASSES.index(name))
        for name, baseband, _ in _basebands(names, seed)
    ]
    return np.array([row for row, _ in found]), np.array([code for _, code in found])
