"""The classical methods under echoes and offsets: ``python -m benchmarks.channels``."""

from typing import Any

from amrkit import make_method
from simulate import generate
from simulate.sweep.presets import REFERENCE

MULTIPATH = {"channel": "multipath"}
FOUR_PATHS = MULTIPATH | {"path_delays": (0, 1, 2, 3), "path_powers_db": (0, -3, -6, -9)}
STUDIES: list[tuple[str, dict[str, Any], dict[str, dict[str, Any]]]] = [
    (
        "multipath",
        MULTIPATH | {"snr_db": range(0, 31, 2)},
        {"20 and 30 dB": MULTIPATH | {"snr_db": [20, 30]}},
    ),
    (
        "four paths",
        FOUR_PATHS | {"snr_db": range(0, 31, 2)},
        {"20 and 30 dB": FOUR_PATHS | {"snr_db": [20, 30]}},
    ),
    (
        "AWGN",
        {"snr_db": range(21)},
        {f"offset 0.001, {snr} dB": {"snr_db": snr, "carrier_offset": 0.001} for snr in (15, 5)}
        | {f"four paths, {snr} dB": FOUR_PATHS | {"snr_db": snr} for snr in (20, 5)}
        | {"-10 dB": {"snr_db": -10}},
    ),
]


def main() -> None:
    for trained_on, link, tests in STUDIES:
        train = generate(REFERENCE, 100, rng=0, **link)
        for name in "super", "hybrid":
            model = make_method(name, random_state=0).fit(train.iq, train.modulation)
            for title, settings in tests.items():
                test = generate(REFERENCE, 400, rng=1, **settings)
                chances = model.predict_proba(test.iq)
                accuracy = (model.classes_[chances.argmax(axis=1)] == test.modulation).mean()
                confidence = chances.max(axis=1).mean()
                print(
                    f"{name} trained on {trained_on}; {title}: {accuracy:.1%} at {confidence:.0%}"
                )


if __name__ == "__main__":
    main()
