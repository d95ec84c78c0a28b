"""Teach a model new classes from a few examples, without retraining."""

import argparse
import sys
from typing import Any

from amrkit.cli import options
from amrkit.cli.classify import add_input_options, input_options
from amrkit.cli.values import listed, names
from amrkit_core.files import expand_wildcards
from amrkit_core.terminal import printable

_EXAMPLES = """\
examples:
  amrkit enroll --label doorbell bell1.cu8 bell2.cu8 bell3.cu8 bell4.cu8 bell5.cu8 --out mine.amr
  amrkit classify --model mine.amr capture.cu8

  amrkit enroll --model deep.amr few_frames.npz --out wider.amr"""


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    files = "about five recordings; or, for a model from `amrkit train`, a data set of frames"
    add("files", nargs="+", metavar="FILE", help=files)
    add("--label", metavar="NAME", help="of the new class (default: a data set's own labels)")
    add("--model", metavar="M", help="to start from (default: the one that `classify` uses)")
    options.add_out_file(parser, "the model file to write, which may be --model itself")
    add = parser.add_argument_group("from a data set").add_argument
    add("--modulations", **listed(names, "NAME"), help="take only these classes")
    add("--frames", type=int, metavar="N", help="take at most this many of each class and SNR")
    add_input_options(parser)


def run(args: argparse.Namespace) -> int:
    """Enrol and save."""
    from amrkit.models.file import load, save
    from amrkit.receiver import Enrolment, Recogniser, enroll
    from amrkit.recordings import open_recording
    from amrkit.recordings.listing import list_recordings

    model = load(args.model) if args.model else None
    in_place = bool(args.model) and args.out.exists() and args.out.samefile(args.model)
    options.check_out_file(args.out, args.force or in_place)
    if model is None or isinstance(model, Recogniser | Enrolment):
        if not args.label:
            raise ValueError("name the signal in these recordings with --label")
        opening: dict[str, Any] = input_options(args)
        paths = list_recordings(args.files, bool(args.format))
        recordings = [open_recording(path, **opening) for path in paths]
        model, labels = enroll(recordings, args.label, model=model), [args.label]
    else:
        labels = _enroll_frames(model, args)
    save(model, args.out)
    print(printable(f"Enrolled {', '.join(labels)}; wrote {args.out}"), file=sys.stderr)
    return 0


def _enroll_frames(model: Any, args: argparse.Namespace) -> list[str]:
    from amrkit.datasets import read_dataset

    if not hasattr(model, "enroll"):
        raise ValueError(f"{args.model} holds a {type(model).__name__}, which cannot enrol")
    added = set()
    for path in expand_wildcards(args.files):
        frames = read_dataset(path, modulations=args.modulations, max_frames=args.frames)
        labels = [args.label] * len(frames) if args.label else frames.modulation.tolist()
        model.enroll(frames.iq, labels)
        added |= set(labels)
    return sorted(added)
