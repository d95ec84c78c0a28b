"""Compare methods over SNRs and channels, on the same frames."""

import argparse
import shlex
import sys
from pathlib import Path
from typing import Any

from amrkit.cli import options
from amrkit.cli.values import levels, listed, names, number
from amrkit.models.methods import METHODS, PAPER_SETTINGS, make_method
from amrkit_core.terminal import printable

_EXAMPLES = f"""\
{options.LISTS}

{options.METHOD_HELP}

examples:
  python -m simulate.sweep --channel rayleigh
  python -m simulate.sweep --snr -10:20:5 --modulations BPSK,QPSK,8PSK --samples 128,1024
  python -m simulate.sweep --carrier-offset 0,1e-4,1e-3 --methods super,likelihood,hybrid
  python -m simulate.sweep --samples-per-symbol 8 --unknown 32QAM,GMSK --methods hybrid,deep
  python -m simulate.sweep --preset paper
  python -m simulate.sweep --preset fsos --dataset RML2016.10a_dict.pkl

An interrupted sweep resumes when the same command is run again."""

_USUAL = {None: ["knn", "super", "hybrid", "bound"], "paper": ["super"], "fsos": ["fsos"]}
_TEST_FRACTION = 0.2


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add("--methods", **listed(names, "NAME"), help="default: knn,super,hybrid,bound")
    presets = "paper: the super-cumulant paper's protocol; fsos: FSOS-AMC's"
    add("--preset", type=str.lower, choices=["paper", "fsos"], help=presets)
    add("--out", metavar="DIR", help="default: a folder under results/, named for the settings")
    add("--quiet", action="store_true", help="show no progress")

    frames = "test frames per modulation and SNR (default: 500)"
    add = options.add_frames(parser, frames, "of the test frames (default: 0:20:5)").add_argument
    add("--unknown", **listed(names, "NAME"), help="classes to test but never train on")
    add("--dataset", metavar="FILE", help="split a RadioML or npz file 80/20, and simulate nothing")

    add = parser.add_argument_group("training").add_argument
    usual = "default: 0:20:1, and as far as --snr reaches"
    add("--train-snr", dest="train_snr_db", **listed(levels, "DB"), help=usual)
    add(
        "--train-frames", dest="n_train", type=number, metavar="N", help="per class (default: 3150)"
    )
    add("--steps", type=number, metavar="N", help="of the deep methods (default: by the data)")
    options.add_workers(parser)


def run(args: argparse.Namespace) -> int:
    """Run the sweep, print its table and save its files."""
    from amrkit.models.file import load, save
    from amrkit_core.checks import check_choice, check_count
    from simulate.sweep import run_sweep
    from simulate.sweep.presets import PRESETS

    chosen = [check_choice("method", name, METHODS) for name in args.methods or _USUAL[args.preset]]
    preset = PRESETS.get(args.preset, {})
    if args.dataset:
        most = args.n_frames
        if most is not None:
            most = round(check_count("--frames", most, 1, 10**8) / _TEST_FRACTION)
        frames = options.read_frames(args, most, preset.get("snr_db"))
        settings = {"dataset": frames, "test_fraction": _TEST_FRACTION}
    else:
        settings = options.frame_settings(args)
    settings |= options.given(args, "unknown", "train_snr_db", "n_train", "seed")

    if "likelihood" in chosen:
        _check_constellations(preset | settings)
    oversampled = options.is_oversampled(preset | settings)
    methods = {
        name: make_method(name, oversampled=oversampled, **_params(name, args)) for name in chosen
    }
    out = args.out or _usual_folder(args, methods)
    result = run_sweep(
        methods,
        out=out,
        preset=args.preset,
        jobs=args.jobs,
        scheduler=args.scheduler,
        progress=not args.quiet,
        model_files=(save, load),
        command=repeat_command("python -m simulate.sweep", args.words[1:]),
        **settings,
    )
    show_result(result, out)
    return 0


def repeat_command(start: str, words: list[str]) -> str:
    """Return the command as typed, less the options that do not change the result."""
    ignored = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option in ("--out", "--jobs", "--scheduler"):
        ignored.add_argument(option)
    ignored.add_argument("--quiet", action="store_true")
    return f"{start} {shlex.join(ignored.parse_known_args(words)[1])}".strip()


def show_result(result: Any, out: str | Path | None) -> None:
    """Print the table, and say where the files are."""
    print(result)
    if out:
        print(printable(f"Tables, figures and report: {Path(out, 'report.html')}"), file=sys.stderr)


def _check_constellations(settings: dict[str, Any]) -> None:
    """Refuse now what the likelihood method would refuse after the others had been trained."""
    from simulate import MODULATIONS, canonical_name
    from simulate.modulations import linear_modulation

    frames = settings.get("dataset")
    classes = settings.get("modulations", []) if frames is None else set(frames.modulation.tolist())
    known, unknown = (
        {canonical_name(name, strict=False) for name in group if isinstance(name, str)}
        for group in (classes, settings.get("unknown", []))
    )
    for name in sorted((known - unknown) & MODULATIONS.keys()):
        linear_modulation(name)


def _params(name: str, args: argparse.Namespace) -> dict[str, Any]:
    if METHODS[name].is_deep:
        return {"progress": False, **options.given(args, "steps")}
    if name == "bound":
        return {"optional": not args.methods}
    return PAPER_SETTINGS.get(name, {}) if args.preset == "paper" else {}


def _usual_folder(args: argparse.Namespace, methods: dict[str, Any]) -> Path:
    """The same settings and code give the same folder, so that running again resumes."""
    from amrkit_core.fingerprints import fingerprint

    idle = ("out", "jobs", "scheduler", "quiet", "run", "words")
    settings = sorted(item for item in vars(args).items() if item[0] not in idle)
    digest = fingerprint([ascii(settings), methods])[:8]
    kind = args.preset or ("dataset" if args.dataset else (args.channel or ["awgn"])[0].lower())
    return Path("results", f"{kind}-{digest}")
