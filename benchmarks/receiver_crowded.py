"""The receiver on crowded bands and on noise: ``python -m benchmarks.receiver_crowded``."""

import argparse
from collections import Counter

import numpy as np

from amrkit.receiver import classify
from amrkit.receiver.signals import Signal, same_name
from simulate.modulations import MODULATIONS
from simulate.scenes import Truth, compose, crowded_scene

LEAST_SNR = 10
NAMES = [name for name in MODULATIONS if name != "CPFSK"]


def matches(signal: Signal, sent: Truth) -> bool:
    """Return whether they share half of their joint time, and a centre within half a width."""
    starts = signal.start_sample, sent.start
    stops = signal.start_sample + signal.n_samples, sent.start + sent.n_samples
    is_near = abs(signal.offset - sent.offset) < max(signal.bandwidth, sent.bandwidth, 1e-3) / 2
    return is_near and min(stops) - max(starts) > (max(stops) - min(starts)) / 2


def crowded(n_scenes: int) -> None:
    """Print what becomes of transmissions at 10 dB or more. Each emitter counts equally."""
    shares: list[list[float]] = []
    rows: Counter[bool] = Counter()
    for seed in range(n_scenes):
        iq, truth = crowded_scene(1 << 19, NAMES, rng=(2027, seed))
        found = classify(iq)
        rows.update(any(matches(signal, sent) for sent in truth) for signal in found)
        outcomes: dict[int, list[tuple[bool, bool, bool]]] = {}
        for sent in truth:
            if sent.power > LEAST_SNR * sent.noise * sent.bandwidth:
                name = next((same_name(s.modulation) for s in found if matches(s, sent)), None)
                is_right = name == same_name(sent.modulation)
                is_wrong = not is_right and name not in (None, "unknown")
                outcomes.setdefault(sent.emitter, []).append((bool(name), is_right, is_wrong))
        shares += [np.mean(each, axis=0).tolist() for each in outcomes.values()]
    seen, right, wrong = np.mean(shares, axis=0)
    print(f"{len(shares)} emitters: {seen:.0%} found, {right:.0%} right, {wrong:.0%} wrong")
    print(f"{rows.total()} rows: {rows[False] / rows.total():.0%} spurious")


def false_alarms(n_samples: int) -> None:
    """Print the rows that white noise gives."""
    length = 10_000_000
    n_rows = sum(
        len(classify(compose([], length, rng=seed))) for seed in range(n_samples // length)
    )
    print(f"{n_rows} rows in {n_samples:,} samples of noise")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=40)
    parser.add_argument("--noise", type=int, default=500_000_000, metavar="SAMPLES")
    args = parser.parse_args()
    crowded(args.scenes)
    false_alarms(args.noise)


if __name__ == "__main__":
    main()
