import csv

import pytest

from amrkit.receiver import classify

SAME = {"GFSK": "2FSK", "GMSK": "MSK"}


@pytest.mark.parametrize(
    ("folder", "step", "least"), [("recordings", 2, 0.9), ("gnuradio-captures", 6, 0.95)]
)
def test_signals_from_elsewhere_are_named(shared_data, folder, step, least):
    with (shared_data / folder / "labels.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["modulation"]][::step]
    n_right = 0
    for row in rows:
        found = classify(shared_data / folder / row["file"])
        best = max(found, key=lambda s: s.n_samples * 10 ** (s.power_dbfs / 10), default=None)
        name = SAME.get(best.modulation, best.modulation) if best else "noise"
        n_right += name in (SAME.get(row["modulation"], row["modulation"]), row["also"])
    assert n_right >= least * len(rows)
