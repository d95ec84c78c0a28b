"""How often the receiver is right: ``python -m benchmarks.receiver_accuracy LABELS.csv``.

The file has the columns ``file`` and ``modulation``, and optionally ``also`` (a second accepted
answer), ``sample_rate_hz``, ``symbol_rate_hz`` and ``snr_db``. A recording's answer is the
modulation with the most energy among its signals; GFSK counts as 2FSK, and GMSK as MSK.
"""

import argparse
import csv
import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, firwin, lfilter, resample_poly

import amrkit
from amrkit.receiver import Signal, classify
from amrkit.recordings import open_recording
from simulate.noise import gaussian
from simulate.scenes import eight_bit

Row = dict[str, str]
Trial = tuple[Row, list[Signal], float]  # the label, what was found, and how much it was stretched
Run = Callable[[NDArray], list[Signal]]

SAME = {"GFSK": "2FSK", "GMSK": "MSK"}


def read_labels(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["modulation"]]
    return [row | {"file": str(path.parent / row["file"])} for row in rows]


def samples(row: Row) -> NDArray:
    return open_recording(row["file"]).read()


def noise_level(iq: NDArray) -> float:
    """Return the power of a capture's white noise, from the quietest part of its spectrum."""
    frames = iq[: len(iq) // 64 * 64].reshape(-1, 64) * np.hanning(64)
    density = np.mean(np.abs(np.fft.fft(frames)) ** 2, axis=0) / np.sum(np.hanning(64) ** 2)
    return float(np.quantile(density, 0.2))


def plain(rows: list[Row], run: Run) -> Iterator[Trial]:
    for row in rows:
        yield row, run(samples(row)), 1


def noisy(rows: list[Row], run: Run, snr_db: float = 5) -> Iterator[Trial]:
    """Raise each capture's noise until its labelled SNR is `snr_db`."""
    rng = np.random.default_rng(0)
    for row in (row for row in rows if row.get("snr_db")):
        iq = samples(row)
        added = noise_level(iq) * max(10 ** ((float(row["snr_db"]) - snr_db) / 10) - 1, 0)
        yield row, run(iq + np.sqrt(added) * gaussian(iq.shape, rng)), 1


def buried(rows: list[Row], run: Run) -> Iterator[Trial]:
    """Put every fourth capture at a random place among two million samples of its own noise."""
    rng = np.random.default_rng(0)
    for row in rows[::4]:
        iq = samples(row)
        long = np.sqrt(noise_level(iq)) * gaussian((2_000_000,), rng)
        start = rng.integers(len(long) - len(iq))
        long[start : start + len(iq)] = iq
        yield row, run(long), 1


def side_by_side(rows: list[Row], run: Run) -> Iterator[Trial]:
    """Give four captures at equal power a quarter of the band each, with their own noise."""
    rows = [row for row in rows if row["modulation"] != "noise"]
    centres = (-3 / 8, -1 / 8, 1 / 8, 3 / 8)
    for group in (
        np.random.default_rng(0).permutation(len(rows))[: len(rows) // 4 * 4].reshape(-1, 4)
    ):
        parts = [resample_poly(samples(rows[k]), 4, 1) for k in group]
        n = np.arange(min(map(len, parts)))
        shifted = zip(parts, centres, strict=True)
        found = run(sum(x[n] / x.std() * np.exp(2j * np.pi * f * n) for x, f in shifted))
        for k, centre in zip(group, centres, strict=True):
            yield rows[k], [signal for signal in found if abs(signal.offset - centre) < 1 / 8], 4


def noise_alone(rows: list[Row], run: Run, n_files: int = 300) -> Iterator[Trial]:
    """White and filtered noise of many lengths, with a DC spike; a third of it in 8 bits."""
    rng = np.random.default_rng(0)
    for k in range(n_files):
        iq = gaussian((int(2 ** rng.uniform(12, 18)),), rng)
        cutoff = rng.uniform(0.1, 0.9)
        filters = (
            ([1], [1]),
            (firwin(rng.integers(15, 200), cutoff), [1]),
            butter(rng.integers(1, 9), cutoff),
        )
        iq = lfilter(*filters[k % 3], iq) + rng.choice([0, 0.01, 0.1]) * gaussian(iq.shape, rng)
        iq += 10 ** rng.uniform(-1.5, 0.7) * np.exp(7j * rng.random())
        iq = eight_bit(iq, rng.uniform(0.02, 0.1)) if rng.random() < 1 / 3 else iq
        found = [signal for signal in run(iq) if signal.modulation != "unknown"]
        yield {"file": f"noise {k}", "modulation": "noise"}, found, 1


def answer(signals: list[Signal]) -> tuple[str, float | None]:
    """Return the modulation with the most energy, and its median samples per symbol."""
    groups: dict[str, list[Signal]] = {}
    for signal in signals:
        groups.setdefault(SAME.get(signal.modulation, signal.modulation), []).append(signal)
    if not groups:
        return "noise", None
    name = max(
        groups, key=lambda k: sum(s.n_samples * 10 ** (s.power_dbfs / 10) for s in groups[k])
    )
    periods = [signal.samples_per_symbol for signal in groups[name] if signal.samples_per_symbol]
    return name, statistics.median(periods) if periods else None


def score(trials: Iterator[Trial], show: bool) -> str:
    counts: Counter[str] = Counter()
    for row, signals, stretch in trials:
        name, period = answer(signals)
        is_right = name in (SAME.get(row["modulation"], row["modulation"]), row.get("also"))
        outcome = "right" if is_right else "declined" if name in ("unknown", "noise") else "wrong"
        counts.update([outcome, "all"])
        error = 0.0
        if row.get("symbol_rate_hz") and row.get("sample_rate_hz"):
            true = stretch * float(row["sample_rate_hz"]) / float(row["symbol_rate_hz"])
            error = abs(true / period - 1) if period else 1
            counts.update({"rates": 1, "close": error <= 0.02})
        if show and (not is_right or error > 0.02):
            file = Path(row["file"]).name
            print(f"  {file}: {row['modulation']} read as {name}, rate off {error:.0%}")
    return (
        f"{counts['right']}/{counts['all']} right, {counts['declined']} declined, "
        f"{counts['wrong']} wrong; symbol rate within 2%: {counts['close']}/{counts['rates']}"
    )


STUDIES = {study.__name__: study for study in (plain, noisy, buried, side_by_side, noise_alone)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("studies", nargs="*", default=["plain"], help=", ".join(STUDIES))
    parser.add_argument("--model", help="by default the shipped one")
    parser.add_argument("--show", action="store_true", help="list the mistakes")
    args = parser.parse_args()
    model, rows = args.model and amrkit.load(args.model), read_labels(args.labels)
    for name in args.studies:
        trials = STUDIES[name](rows, lambda iq: classify(iq, model=model))
        print(f"{name}: {score(trials, args.show)}", flush=True)


if __name__ == "__main__":
    main()
