"""Simulate labelled frames and write them to an npz file."""

import argparse
import sys

from amrkit.cli import options
from amrkit_core.terminal import printable

_EXAMPLES = f"""\
{options.LISTS}

examples:
  amrkit generate --out frames.npz --modulations BPSK,QPSK,16QAM --snr -4:20:2
  amrkit generate --out hard.npz --modulations all --samples-per-symbol 8 --channel multipath \\
      --carrier-offset -0.002..0.002 --set roll_off=0.2..0.5"""


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.epilog = _EXAMPLES
    options.add_out_file(parser, "the npz file to write")
    options.add_frames(parser, "per modulation and SNR (default: 500)", "default: 0:20:5")


def run(args: argparse.Namespace) -> int:
    """Write the frames."""
    from amrkit.datasets import write_dataset
    from amrkit_core.checks import check_count
    from simulate import generate
    from simulate.sweep.presets import REFERENCE, REFERENCE_FRAMES, REFERENCE_SNRS

    settings = options.frame_settings(args)
    options.check_out_file(args.out, args.force)
    frames = generate(
        settings.get("modulations", REFERENCE),
        settings.get("n_frames", REFERENCE_FRAMES),
        snr_db=settings.get("snr_db", REFERENCE_SNRS),
        rng=check_count("seed", args.seed, 0, 2**63),
        **options.one_condition(settings),
    )
    write_dataset(frames, args.out)
    print(printable(f"Wrote {len(frames):,} frames to {args.out}"), file=sys.stderr)
    return 0
