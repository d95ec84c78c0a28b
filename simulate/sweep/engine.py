"""The one evaluation: any estimators over a grid of conditions, on the same frames."""

import os
import re
import sys
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from amrkit_core.fingerprints import fingerprint
from amrkit_core.terminal import printable
from amrkit_core.workers import check_jobs
from simulate.frames import Frames
from simulate.sweep.bound import BOUND, NEEDS, Bound
from simulate.sweep.finished import SweepResult
from simulate.sweep.fitted import provenance
from simulate.sweep.folder import CODE, Folder
from simulate.sweep.plan import Plan
from simulate.sweep.presets import with_preset
from simulate.sweep.recorded import plan_recorded
from simulate.sweep.run import ModelFiles, Run
from simulate.sweep.simulated import plan_simulated


def run_sweep(
    methods: Mapping[str, Any],
    *,
    out: str | os.PathLike[str] | None = None,
    preset: str | None = None,
    fitted: bool = False,
    bound: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
    model_files: ModelFiles | None = None,
    command: str | None = None,
    **settings: Any,
) -> SweepResult:
    """Train and test every method on the same frames, over a grid of conditions.

    Parameters
    ----------
    methods : mapping from name to estimator
        Anything with ``fit(iq, labels)`` and ``predict(iq)``. Copies are fitted, one for each
        condition; a `random_state` left at None is set from `seed`.
    out : path, optional
        Save there. Finished work is kept as it arrives, and the same call resumes from it,
        provided that no code which it runs has changed.
    preset : {"paper", "fsos"}, optional
        Start from the settings of one of the two papers.
    fitted : bool
        Test the estimators as they are, without training. All of a data set is then tested, but
        for frames that one of amrkit's own estimators among them was trained on.
    bound : bool
        Work out the ceiling for the plots, where it applies.
    jobs, scheduler
        Local processes (by default one per core), or the address of a Dask scheduler. Neither
        changes the result.
    progress : bool
        Show progress and notes on standard error.
    model_files : (save, load), optional
        Such as ``(amrkit.save, amrkit.load)``, so that resuming need not train again.
    command : str, optional
        Recorded as the way to repeat the run.

    Other Parameters
    ----------------
    modulations, unknown
        As for `generate`; by default BPSK, QPSK, 8PSK, 16QAM and 64QAM. Classes in `unknown` are
        tested but never trained on.
    snr_db : list of float
        Of the test frames; by default 0 to 20 dB in steps of 5.
    n_frames : int
        Test frames per modulation and SNR; by default 500.
    train_snr_db, n_train
        By default 3,150 frames per class, spread over 0 to 20 dB and any SNR tested beyond.
    model_per_snr : bool
        Train anew at each test SNR, which tells the methods the SNR.
    seed : int
    channel, n_samples, samples_per_symbol, carrier_offset, ...
        Any setting of `Link`. A list is swept; a tuple is a range that each frame draws from.
    dataset : Frames
        Use these instead of simulating. Only `unknown`, `seed` and `test_fraction` (by default
        0.2) then apply.

    Examples
    --------
    >>> from classifiers import CumulantKNN
    >>> result = run_sweep({"knn": CumulantKNN()}, modulations=["BPSK", "QPSK"], snr_db=[10],
    ...                    n_frames=50, n_train=100, jobs=1, progress=False)
    >>> result.accuracy("knn")
    1.0
    """
    given = ", ".join(f"{k}={v!r}" for k, v in settings.items() if not isinstance(v, Frames))
    command = command or f"run_sweep(methods, preset={preset!r}, {given})"
    check_jobs(jobs)
    if not isinstance(methods, Mapping) or not methods:
        raise ValueError("methods must map at least one name to an estimator")
    plan = _plan(with_preset(preset, settings) if preset else settings, methods if fitted else None)
    shown = _check_methods(methods, plan)
    if fitted:
        plan.notes[:0] = provenance(shown)
    everyone = dict(shown)
    if bound and BOUND not in shown and any(stage.told for stage in plan.stages):
        everyone[BOUND] = Bound()

    record = {
        "methods": list(shown),
        **{f"method {name}": _describe(model) for name, model in everyone.items()},
        **plan.settings,
        "amrkit": version("amrkit"),
        CODE: fingerprint(everyone),
    }
    folder = None if out is None else Folder(out, record, command)

    def tell(message: str) -> None:
        if progress:
            print(printable(message), file=sys.stderr)

    for note in plan.notes:
        tell(note)
    if folder and folder.finished:
        tell(f"{folder.path} already holds this sweep, finished; its files are left as they are.")
        return SweepResult.load(folder.path)

    run = Run(plan, everyone, folder, model_files, (jobs, scheduler), progress)
    if run.n_resumed:
        tell(f"Resuming with {run.n_resumed:,} batches of test frames already done.")
    run.test(run.as_they_are() if fitted else run.train())
    result = SweepResult(
        methods=list(everyone),
        listed=list(shown),
        known=plan.known,
        unknown=plan.unknown,
        conditions=plan.conditions,
        snr_db=plan.snr_db,
        counts=run.totals,
        trainings=[run.trainings[key] for key in sorted(run.trainings)],
        settings=record,
        command=command,
        notes=plan.notes,
    )
    if folder:
        result.save(folder.path)
    return result


def _plan(settings: dict[str, Any], fitted: Mapping[str, Any] | None) -> Plan:
    dataset = settings.get("dataset")
    rest = {name: value for name, value in settings.items() if name != "dataset"}
    if dataset is None:
        return plan_simulated(trains=fitted is None, **rest)
    if not isinstance(dataset, Frames):
        raise ValueError("dataset must be Frames, such as amrkit.read_dataset(path) gives")
    if stray := sorted(rest.keys() - {"unknown", "seed", "test_fraction"}):
        raise ValueError(f"{stray[0]} sets how frames are simulated, so a data set cannot take it")
    return plan_recorded(dataset, fitted=fitted, **rest)


def _check_methods(methods: Mapping[str, Any], plan: Plan) -> dict[str, Any]:
    checked = {str(name): model for name, model in methods.items()}
    for name, model in methods.items():
        if isinstance(model, Bound) != (name == BOUND):
            raise ValueError(f'the name "{BOUND}" is for simulate.sweep.Bound(), and for it alone')
        if name == BOUND and not any(stage.told for stage in plan.stages):
            if not model.optional or len(methods) == 1:
                raise ValueError(f"the bound needs {NEEDS}")
            del checked[BOUND]
        if name != BOUND and (isinstance(model, type) or not hasattr(model, "predict")):
            raise ValueError(f"method {name!r} must be an estimator object with fit and predict")
    return checked


def _describe(model: Any) -> Any:
    """Return an estimator's settings as plain values, for people to read."""
    if isinstance(model, list | tuple):
        return [_describe(item) for item in model]
    if hasattr(model, "get_params") and not isinstance(model, type):
        params = model.get_params(deep=False).items()
        return {type(model).__name__: {name: _describe(value) for name, value in params}}
    if hasattr(model, "predict") and not isinstance(model, type):
        own = getattr(model, "__dict__", {}).items()
        return {type(model).__name__: {name: _describe(value) for name, value in own}}
    if model is None or isinstance(model, str | int | float):
        return model
    return re.sub(r" at 0x\w+", "", repr(model))
