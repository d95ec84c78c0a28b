"""Feed damaged files to every reader, with memory capped. Usage: fuzz_readers.py ROUNDS [SEED]

Each file must give samples, or a ValueError or OSError that is not a disguised MemoryError. A
reader that hangs is ended by an alarm. test_faults.py runs a few rounds.
"""

import faulthandler
import json
import pickle
import random
import resource
import shutil
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import soundfile

from amrkit.datasets import read_dataset
from amrkit.recordings import open_recording

HEADROOM_BYTES = 500 << 20
SECONDS_PER_FILE = 30
EXTREMES = [b"\0" * 4, b"\xff" * 4, b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\xff" * 7 + b"\x7f"]
WORDS = [b"-1", b"1e999", b"NaN", b"null", b"[]", b"{}", b'"x"', b"true", b"0.5", b"9" * 12]


def write_seeds(folder):
    """Return pairs of a sound file and the function that reads it."""
    columns = np.random.default_rng(0).uniform(-1, 1, (64, 2)).astype("f4")
    frames = columns.reshape(4, 2, 16)
    (pair := folder / "pair").mkdir()
    fields = {"datatype": "cf32_le", "sample_rate": 1, "num_channels": 1, "trailing_bytes": 0}
    capture = {"sample_start": 0, "header_bytes": 8, "frequency": 5}
    document = {
        "global": {f"core:{key}": value for key, value in fields.items()},
        "captures": [{f"core:{key}": value for key, value in capture.items()}] * 2,
    }
    (pair / "a.sigmf-meta").write_text(json.dumps(document))
    columns.tofile(pair / "a.sigmf-data")
    for kind, suffix in ("tar", ""), ("gztar", ".gz"), ("zip", ".zip"):
        shutil.move(shutil.make_archive(folder / "b", kind, pair), folder / f"b.sigmf{suffix}")
    columns.tofile(folder / "a.cf32")
    np.save(folder / "a.npy", columns)
    np.save(folder / "b.npy", columns.T.copy())
    for container, subtype in ("WAV", "PCM_24"), ("RF64", "FLOAT"), ("WAV", "IMA_ADPCM"):
        soundfile.write(folder / f"{subtype}.wav", columns, 8000, subtype, format=container)
    recordings = [pair / "a.sigmf-meta", *sorted(filter(Path.is_file, folder.iterdir()))]

    (sets := folder / "sets").mkdir()
    for protocol in 0, 2, 5:
        contents = {("BPSK", np.int64(0)): frames, ("QPSK", 2): -frames}
        (sets / f"{protocol}.pkl").write_bytes(pickle.dumps(contents, protocol))
    np.savez(sets / "a.npz", iq=frames, modulation=list("abab"), snr_db=[0, 1, 2, 3])
    with h5py.File(sets / "a.h5", "w") as file:
        file["X"], file["Y"], file["Z"] = frames, np.eye(4, 24, dtype="i1"), np.zeros((4, 1))
    return [(path, lambda path: open_recording(path).read()) for path in recordings] + [
        (path, lambda path: read_dataset(path).iq) for path in sorted(sets.iterdir())
    ]


def damage(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(min(len(data), rng.choice([64, 256, len(data)])) or 1)
        match rng.randrange(6):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + rng.randint(1, 8)]
            case 2:
                extreme = rng.choice(EXTREMES)
                data[at : at + len(extreme)] = extreme
            case 3 if digits := [i for i, byte in enumerate(data[:600]) if 48 <= byte <= 57]:
                at = rng.choice(digits)
                data[at : at + 1] = rng.choice(WORDS)
            case _:
                data[at : at + 1] = rng.randbytes(1)
    return data


def main(rounds, seed=0):
    warnings.simplefilter("error", RuntimeWarning)
    rng, outcomes = random.Random(seed), Counter()
    with tempfile.TemporaryDirectory() as folder:
        seeds = write_seeds(Path(folder))
        for path, read in seeds:
            read(path)
        limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (limit + HEADROOM_BYTES,) * 2)
        for path, read in seeds:
            sound = path.read_bytes()
            for _ in range(rounds):
                path.write_bytes(damage(sound, rng))
                faulthandler.dump_traceback_later(SECONDS_PER_FILE, exit=True)
                try:
                    assert np.isfinite(read(path)).all()
                    outcomes["read"] += 1
                except (ValueError, OSError) as error:
                    if isinstance(error.__cause__, MemoryError) or path.name not in str(error):
                        raise
                    outcomes["refused"] += 1
    print(json.dumps(outcomes))


if __name__ == "__main__":
    faulthandler.enable()
    main(*map(int, sys.argv[1:]))
