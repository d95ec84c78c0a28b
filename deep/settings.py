"""The training settings that a user may give, checked and put into words."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from amrkit_core.checks import check_choice, check_count, check_rate
from deep.recipes import AUGMENTATIONS, RECIPES

MAX_STEPS, MAX_BATCH = 100_000_000, 1 << 16
_NUMBERS = ("steps", "learning_rate", "batch_size")


def checked(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings of a `Task` among the parameters of a `PrototypeClassifier`."""
    check_rate(params["false_reject_rate"])
    for name, least, most in ("steps", 1, MAX_STEPS), ("batch_size", 2, MAX_BATCH):
        if params[name] is not None:
            check_count(name, params[name], least, most)
    rate = params["learning_rate"]
    if rate is not None and not (isinstance(rate, Real) and 0 < float(rate) <= 1):
        raise ValueError(f"learning_rate must be above 0 and at most 1, not {rate!r}")
    augment = None if params["augment"] is None else _augmentations(params["augment"])
    if "sums" in (augment or ()) and check_choice("recipe", params["recipe"], RECIPES) == "paper":
        raise ValueError('the paper\'s recipe has no class for the augmentation "sums"')
    numbers = {name: params[name] for name in _NUMBERS}
    return numbers | {"augment": augment, "mixed_precision": bool(params["mixed_precision"])}


def described(params: Mapping[str, Any]) -> str:
    """Return the recipe's name, followed by whatever was set otherwise."""
    changed = {name: params[name] for name in _NUMBERS}
    if params["augment"] is not None:
        changed["augment"] = "+".join(_augmentations(params["augment"])) or "none"
    words = [f"{name}={value}" for name, value in changed.items() if value is not None]
    precision = ["bfloat16"] if params["mixed_precision"] else []
    return " ".join([check_choice("recipe", params["recipe"], RECIPES), *words, *precision])


def _augmentations(typed: str | Sequence[str]) -> list[str]:
    names = [typed] if isinstance(typed, str) else typed
    chosen = {check_choice("augmentation", name, (*AUGMENTATIONS, "none")) for name in names}
    return [name for name in AUGMENTATIONS if name in chosen]
