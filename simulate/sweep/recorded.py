"""The plan of a sweep over a data set."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amrkit_core.checks import check_count
from amrkit_core.iq import as_frames
from amrkit_core.labels import check_labels, hold_out
from amrkit_core.training_set import repeats, sketch
from simulate.frames import Frames
from simulate.modulations import canonical_name
from simulate.sweep.fitted import seen_by
from simulate.sweep.plan import BATCH_SAMPLES, Plan, Stage, split_classes

MAX_SNRS = 200


def plan_recorded(
    dataset: Frames,
    *,
    unknown: str | Iterable[str] = (),
    test_fraction: float = 0.2,
    seed: int = 0,
    fitted: Mapping[str, Any] | None = None,
) -> Plan:
    """Return the plan for these settings, which `run_sweep` describes.

    Given `fitted` models, nothing is trained, and all frames that they have not seen are tested.
    """
    trains = fitted is None
    iq = as_frames(dataset.iq)
    if iq.ndim != 2:
        raise ValueError(f"a data set's iq must be (n_frames, n_samples), not {iq.shape}")
    labels = check_labels(dataset.modulation, len(iq)).astype(str)
    snr = np.asarray(dataset.snr_db, float)
    if len(np.unique(snr)) > 64:  # measured rather than set
        snr = snr.round()
    snrs, snr_places = np.unique(snr, return_inverse=True)
    if len(snrs) > MAX_SNRS:
        raise ValueError(f"the data set has {len(snrs):,} SNRs, and the limit is {MAX_SNRS}")
    classes, codes = np.unique(labels, return_inverse=True)
    strangers = _named(unknown, classes.tolist())
    known = split_classes(classes.tolist(), strangers, 2 if trains else 1)

    seed = check_count("seed", seed, 0, 2**63)
    digests = np.array([hashlib.blake2b(frame, digest_size=12).hexdigest() for frame in iq], "S")
    strata = codes * len(snrs) + snr_places
    frames, notes = with_groups(Frames(iq, labels, snr, groups=dataset.groups)), []
    train, test = np.arange(0), np.arange(len(iq))
    if trains:
        train, test = hold_out(strata, test_fraction, groups=frames.groups, rng=seed)
        train = train[np.isin(labels[train], known)]
        sketches = sketch(iq)
        copies = repeats(sketches[test], sketches[train])
        if copies.any():
            notes.append(f"{copies.sum():,} test frames repeat training frames and are left out.")
        test = test[~copies]
        if missing := sorted(set(classes.tolist()) - set(labels[test].tolist())):
            raise ValueError(f"{missing[0]} has too few distinct frames to both train and test on")
    elif fitted and (seen := seen_by(fitted, iq)).any():
        test = test[~seen]
        if not np.isin(labels[test], known).any():
            raise ValueError(
                f"all {seen.sum():,} frames of the known classes were used in training, so a score "
                "on them would mislead; test on other frames"
            )
        notes.append(
            f"{seen.sum():,} of {len(iq):,} frames were used in training and are left out."
        )

    size, tests = max(1, BATCH_SAMPLES // max(iq.shape[1], 256)), []
    for place in range(len(snrs)):
        rows = test[snr_places[test] == place]
        tests += [(place, _Rows(frames, rows[k : k + size])) for k in range(0, len(rows), size)]
    condition = {
        "channel": "dataset",
        "n_samples": iq.shape[1],
        "samples_per_symbol": None,
        "carrier_offset": None,
    }
    content = hashlib.sha256(b"".join(np.asarray(a).tobytes() for a in (digests, strata, test)))
    settings = {
        "dataset": f"{len(iq)} frames, sha256 {content.hexdigest()[:16]}",
        "modulations": known,
        "unknown": strangers,
        "snr_db": snrs.tolist(),
        "test_fraction": test_fraction if trains else 1.0,
        "seed": seed,
    }
    stage = Stage(0, _Rows(frames, train), list(tests), seed % 2**31)
    return Plan(known, strangers, [condition], snrs.tolist(), [stage], settings, notes)


def with_groups(frames: Frames) -> Frames:
    """Unless `frames` has groups, make them of up to ten neighbours, which often share a run."""
    if frames.groups is not None:
        return frames
    codes = np.unique(frames.modulation, return_inverse=True)[1]
    snrs, places = np.unique(np.round(frames.snr_db), return_inverse=True)
    typical = np.median(np.unique(codes * len(snrs) + places, return_counts=True)[1])
    run = 10 if typical >= 100 else 5 if typical >= 25 else 1
    return replace(frames, groups=np.arange(len(frames)) // run)


def _named(wanted: str | Iterable[str], classes: list[str]) -> list[str]:
    by_name = {canonical_name(name, strict=False): name for name in classes}
    typed = [wanted] if isinstance(wanted, str) else list(wanted)
    for name in typed:
        if canonical_name(name, strict=False) not in by_name:
            raise ValueError(f"the data set has no {name!r}; choose from {', '.join(classes)}")
    return list(dict.fromkeys(by_name[canonical_name(name, strict=False)] for name in typed))


class _Rows:
    """A batch of a data set's rows, copied only when it is used or sent to a worker."""

    def __init__(self, frames: Frames, rows: NDArray[np.intp]) -> None:
        self.frames, self.rows = frames, rows

    def __call__(self) -> Frames:
        return self.frames[self.rows]

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (Frames.__getitem__, self(), slice(None))
