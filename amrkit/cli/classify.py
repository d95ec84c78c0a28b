"""Find the signals in recordings and name their modulations."""

import argparse
import os
import re
from collections.abc import Callable
from pathlib import Path

_EXAMPLES = """\
examples:
  amrkit classify capture.sigmf-meta --plot --annotate
  amrkit classify g001_433.92M_250k.cu8          (the name gives format, frequency and rate)
  amrkit classify capture.bin --format cs16 --sample-rate 2.4M
  amrkit classify capture.sigmf-meta --time 2:5.5 --band 433.8M:434.1M
  amrkit classify --json captures/*.wav > signals.jsonl
  rtl_sdr -f 433.92e6 -s 2.4e6 - | amrkit classify - --format cu8 --sample-rate 2.4e6 --json

The exit status is 1 if any file could not be read or written; the others are still reported."""


def hertz(text: str) -> float:
    """Read a frequency or a rate, such as 2.4e6, 250k or 433.92MHz."""
    match = re.fullmatch(r"([-+]?[\d.]+(?:e[-+]?\d+)?) ?([kmg]?)(?:hz|sps|s/s)?", text.lower())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 2.4e6 or 250k")
    return round(float(match[1]) * 1000 ** " kmg".index(match[2] or " "), 6)


def between(read: Callable[[str], float]) -> Callable[[str], tuple[float | None, float | None]]:
    """Return a reader of FROM:TO, in which either may be left out."""

    def read_range(text: str) -> tuple[float | None, float | None]:
        try:
            low, high = (read(end.strip()) if end.strip() else None for end in text.split(":"))
        except ValueError:
            raise argparse.ArgumentTypeError(f"{text!r} is not two numbers as FROM:TO") from None
        return low, high

    return read_range


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.epilog = _EXAMPLES
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="SigMF, WAV, .npy, .mat or raw samples; a folder of them; - for standard input",
    )
    parser.add_argument("--model", metavar="M", help="a model from `amrkit enroll`")
    add_input_options(parser)

    add = parser.add_argument_group("where to look").add_argument
    add("--time", type=between(float), metavar="FROM:TO", help="in seconds, such as 2:5.5 or 60:")
    add(
        "--band",
        type=between(hertz),
        metavar="FROM:TO",
        help="such as 433.8M:434.1M; offsets, if the centre frequency is unknown",
    )
    # Otherwise -50k:50k would be taken for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")

    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print a line of JSON for each signal, as it is found")
    add("--annotate", action="store_true", help="write the signals into SigMF metadata")
    add("--plot", action="store_true", help="draw each recording and its signals as NAME.png")
    add("--out", metavar="DIR", help="the folder for those pictures (default: the current one)")

    add = parser.add_argument_group("many files").add_argument
    add("--jobs", type=int, metavar="N", help="processes (default: one per core)")
    add("--scheduler", metavar="ADDRESS", help="a Dask cluster whose workers can read the files")


def add_input_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how to read a recording."""
    add = parser.add_argument_group(
        "input, where a file's header or name does not say"
    ).add_argument
    add("--format", help="of raw samples: cu8, cs8, cs16, cf32, or a SigMF datatype like ri16_le")
    add("--sample-rate", type=hertz, metavar="HZ", help="such as 2.4e6 or 250k")
    add("--center-frequency", type=hertz, metavar="HZ", help="such as 433.92M")
    add("--channel", type=int, metavar="N", help="which of several channels to read, from 0")


def input_options(args: argparse.Namespace) -> dict[str, object]:
    """Return those options, checked, as arguments of `open_recording`."""
    from amrkit.recordings.opening import parse_format
    from amrkit.recordings.recording import MAX_HZ, check_hz

    parse_format(args.format)
    if args.sample_rate is not None:
        check_hz("--sample-rate", args.sample_rate, low=1 / MAX_HZ)
    if args.center_frequency is not None:
        check_hz("--center-frequency", args.center_frequency)
    return {
        key: vars(args)[key] for key in ("format", "sample_rate", "center_frequency", "channel")
    }


def run(args: argparse.Namespace) -> int:
    """Classify the files. Return 1 if any of them failed."""
    from amrkit.cli.batch import Batch
    from amrkit.cli.survey import Request
    from amrkit.recordings.listing import list_recordings
    from amrkit.recordings.opening import is_pipe
    from amrkit.recordings.parts import check_range
    from amrkit_core.workers import check_jobs

    if args.annotate and any(map(is_pipe, args.files)):
        raise ValueError("--annotate needs a file, not a pipe; use --json to keep the results")
    if args.out and not args.plot:
        raise ValueError("--out is the folder for pictures; add --plot")
    if args.jobs is not None:
        check_jobs(args.jobs)
    if args.time:
        check_range("--time", args.time, lowest=0)
    if args.band:
        check_range("--band", args.band)
    model = args.model and os.path.abspath(args.model)
    request = Request(
        input_options(args), model, args.annotate, args.plot, time=args.time, band=args.band
    )
    request.load_model()
    out = Path(args.out or ".")
    if args.plot:
        out.mkdir(parents=True, exist_ok=True)
        if not os.access(out, os.W_OK):
            raise ValueError(f"cannot write pictures into {out.resolve()}; choose another --out")
    batch = Batch(request, args.json, out)
    batch.run(list_recordings(args.files, bool(args.format)), args.jobs, args.scheduler)
    return int(batch.n_failed > 0)
