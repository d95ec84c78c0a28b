"""A user's own signals, kept as samples so that any later model can learn them."""

import os
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from amrkit.models.file import load
from amrkit.receiver.baseband import Baseband
from amrkit.receiver.recognise.recogniser import Recogniser, load_shipped_model
from amrkit_core.state import Array, Each, Maybe, Stored

_MEASURES = ("rate", "bandwidth", "noise", "passband", "snr")


def example_of(label: str, baseband: Baseband, sample_rate: float | None) -> dict[str, Any]:
    """Return what an enrolment keeps of one transmission. Half precision holds 66 dB."""
    iq = baseband.samples.view(np.float32).reshape(-1, 2).astype(np.float16)
    measures = {name: float(getattr(baseband, name)) for name in _MEASURES}
    return {"label": label, "iq": iq, "sample_rate_hz": sample_rate, **measures}


class Enrolment(Stored):
    """Labelled examples, which the receiver's model learns each time that it is loaded.

    Attributes
    ----------
    examples_ : list of dict
        Each has its "label", its baseband as I and Q in "iq", the recording's "sample_rate_hz",
        and the "rate", "bandwidth", "noise", "passband" and "snr" of a `Baseband`.
    base_ : Recogniser or None
        The model that they are added to, if not the shipped one.
    """

    STATE: ClassVar[dict[str, Any]] = {
        "examples": Each(
            {"label": str, "iq": Array("n_samples", 2), "sample_rate_hz": Maybe(float)}
            | dict.fromkeys(_MEASURES, float)
        ),
        "base": Maybe(Recogniser),
    }
    examples_: list[dict[str, Any]]
    base_: Recogniser | None = None

    @classmethod
    def extending(cls, model: Any, examples: list[dict[str, Any]]) -> "Enrolment":
        """Return `examples` together with what `model`, a result of `open_model`, knows."""
        new = cls()
        if isinstance(model, Enrolment):
            new.examples_, new.base_ = model.examples_ + examples, model.base_
        else:
            new.examples_, new.base_ = examples, None if model is load_shipped_model() else model
        return new

    @cached_property
    def recogniser(self) -> Recogniser:
        """The model, having learned the examples."""
        basebands: dict[str, list[Baseband]] = {}
        for example in self.examples_:
            samples = example["iq"].astype(np.float32).view(np.complex64)[:, 0]
            baseband = Baseband(samples, centre=0.0, **{name: example[name] for name in _MEASURES})
            basebands.setdefault(example["label"], []).append(baseband)
        return (self.base_ or load_shipped_model()).with_examples(basebands)

    def is_consistent(self) -> bool:
        return all(
            len(example["iq"]) >= 32
            and np.isfinite(example["iq"]).all()
            and all(0 < example[name] < np.inf for name in ("rate", "bandwidth", "passband", "snr"))
            for example in self.examples_
        )


def open_model(model: Any) -> Recogniser | Enrolment:
    """Return the receiver's model that is meant by None, a path, or the model itself."""
    if model is None:
        return load_shipped_model()
    model = load(model) if isinstance(model, str | os.PathLike) else model
    if not isinstance(model, Recogniser | Enrolment) or model.get_state() is None:
        raise ValueError(
            f"a {type(model).__name__} classifies frames, not recordings; for recordings use "
            "the shipped model, or one that `amrkit enroll` made from it"
        )
    return model


def as_recogniser(model: Any) -> Recogniser:
    """Return the recogniser of whatever `open_model` takes."""
    opened = open_model(model)
    return opened.recogniser if isinstance(opened, Enrolment) else opened
