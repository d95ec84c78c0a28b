import subprocess
import sys
import threading
import types

import numpy as np
import pytest

from amrkit_core import sources
from amrkit_core.fingerprints import fingerprint

SOURCE = """
import functools, dataclasses, logging, re
import numba, numpy as np
from sklearn.base import BaseEstimator
SCALE, TAPS, LOG, WORD = 2, np.arange(3.0), logging.getLogger("mine"), re.compile("a+")
@numba.njit
def compiled(x): return x + 11
@functools.cache
def cached(): return 12
@dataclasses.dataclass
class Settings:
    width: int = 13
def helper(x, gain=14): return [np.abs(v) * gain for v in compiled(x)]
def make(offset): return lambda x: helper(x) * SCALE + offset + TAPS + cached()
class Base(BaseEstimator):
    @property
    def level(self): return 15
class Mine(Base):
    def __init__(self): self.feature, self.settings = make(16), Settings
    def predict(self, x, kinds={"a", "b", "c"}): return LOG, WORD, self.feature(x) * 17
def unrelated(): return 18
"""


def of(source):
    module = types.ModuleType("mine")
    sys.modules["mine"] = module
    try:
        exec(source, vars(module))
        return fingerprint(module.Mine())
    finally:
        del sys.modules["mine"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((str(n), "99") for n in range(11, 18)),
        ("= 2,", "= 3,"),
        ("3.0", "4.0"),
        ("np.abs", "np.real"),
    ],
)
def test_any_code_or_value_that_would_run_counts(old, new):
    assert of(SOURCE.replace(old, new)) != of(SOURCE)


def test_comments_places_and_unrelated_code_do_not_count():
    assert of("# a remark\n\n" + SOURCE.replace("18", "99")) == of(SOURCE)


def test_another_process_gives_the_same():
    script = (
        f"{SOURCE}\nfrom amrkit_core.fingerprints import fingerprint; print(fingerprint(Mine()))"
    )
    assert len({subprocess.check_output([sys.executable, "-c", script]) for _ in range(2)}) == 1


@pytest.mark.parametrize("value", [threading.Lock(), lambda: eval("1")])
def test_what_cannot_be_followed_matches_nothing(value):
    assert fingerprint(value) != fingerprint(value)


def test_an_edit_to_amrkit_itself_counts(monkeypatch):
    before = fingerprint(np.ones(3))
    monkeypatch.setattr(sources, "_read_package", lambda name: "edited")
    assert fingerprint(np.ones(3)) != before
