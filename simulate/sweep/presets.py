"""The reference task, and the two papers' protocols, as settings of `run_sweep`."""

from typing import Any

from amrkit_core.checks import check_choice
from simulate.modulations import MODULATIONS, Modulation, canonical_name, square_grid

REFERENCE = ("BPSK", "QPSK", "8PSK", "16QAM", "64QAM")
REFERENCE_SNRS = (0, 5, 10, 15, 20)
REFERENCE_FRAMES = 500

PAPER_MODULATIONS = (
    MODULATIONS["BPSK"],
    MODULATIONS["QPSK"],
    *(
        Modulation.from_points(name, square_grid(side), normalize=False)
        for name, side in (("QAM", 2), ("16QAM", 4), ("64QAM", 8))
    ),
)
"""The super-cumulant paper's, left on the integer grid: powers 1, 1, 2, 10 and 42."""

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "modulations": PAPER_MODULATIONS,
        "channel": ["awgn", "rayleigh"],
        "n_samples": [512, 1024, 2048, 4096],
        "snr_db": [0, 5, 10],
        "phase": 0,
        "model_per_snr": True,
        "n_train": 1400,
        "n_frames": 400,
    },
    "fsos": {
        "modulations": ["AM-DSB", "64QAM", "CPFSK", "GFSK", "8PSK", "PAM4"],
        "unknown": ["AM-SSB", "BPSK", "16QAM", "QPSK", "FM"],
        "channel": "multipath",
        "n_samples": 128,
        "samples_per_symbol": 8,
        "path_delays": (0.0, 0.11, 0.21),
        "path_powers_db": (0.0, -2.0, -10.0),
        "carrier_offset": (-0.0025, 0.0025),
        "snr_db": list(range(-6, 13, 2)),
        "train_snr_db": list(range(-6, 13, 2)),
        "n_train": 8000,
        "n_frames": 200,
    },
}


def with_preset(preset: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the preset's settings, with `settings` overriding them."""
    name = check_choice("preset", preset, PRESETS)
    if settings.get("dataset") is not None:
        if name == "paper":
            raise ValueError("the paper preset simulates its own frames, so it takes no data set")
        present = set(settings["dataset"].modulation.tolist())
        return {"unknown": [m for m in PRESETS[name]["unknown"] if m in present]} | settings
    merged = PRESETS[name] | settings
    if name == "paper":
        merged["modulations"] = [_on_the_grid(item) for item in merged["modulations"]]
        channels = [merged["channel"]] if isinstance(merged["channel"], str) else merged["channel"]
        merged["channel"] = [c + "-envelope" * (c.lower() == "rayleigh") for c in channels]
    return merged


def _on_the_grid(item: Any) -> Any:
    if not isinstance(item, str):
        return item
    name = canonical_name(item, strict=False).upper()
    return next((m for m in PAPER_MODULATIONS if m.name == name), item)
