import importlib
import os
import sys
import threading

import pytest

from amrkit_core import cluster
from amrkit_core.workers import run_tasks

TWO = [(1,), (2,)]


def test_tasks_that_cannot_be_sent_are_refused_by_name():
    lock = threading.Lock()
    with pytest.raises(ValueError, match=r"cannot be sent.*lock.*jobs=1"):
        list(run_tasks(lambda n: (n, lock.locked()), TWO, 2))


@pytest.mark.parametrize("extra", ["", "import threading; LOCK = threading.Lock()"])
def test_workers_run_the_users_code_as_it_is_now(tmp_path, monkeypatch, extra):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    for gain in (3, 5):
        body = f"n * {gain}{' + LOCK.locked()' * bool(extra)}"
        (tmp_path / "my_features.py").write_text(f"{extra}\ndef scale(n): return {body}")
        monkeypatch.delitem(sys.modules, "my_features", raising=False)
        importlib.invalidate_caches()
        scale = importlib.import_module("my_features").scale
        assert list(run_tasks(scale, TWO, 2)) == [gain, 2 * gain]


class Scaler:
    def __call__(self, n):
        return self, os.getpid(), n * GAIN


GAIN = 3


def test_a_class_that_has_travelled_still_sees_its_globals(monkeypatch):
    (returned, pid, value), _ = run_tasks(Scaler(), TWO, 2)
    assert (type(returned), value) == (Scaler, 3) and pid != os.getpid()
    monkeypatch.setitem(globals(), "GAIN", 7)
    assert Scaler()(1)[2] == [*run_tasks(Scaler(), TWO, 2)][1][2] / 2 == 7


def test_a_cluster_that_loses_its_last_worker_is_given_up(monkeypatch, capsys):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "WORKERLESS_SECONDS", 1)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as workers:
        results = run_tasks(abs, [(-n,) for n in range(50)], scheduler=workers.scheduler_address)
        assert next(results) == 0
        workers.scale(0)
        workers.sync(workers._correct_state)
        with pytest.raises(OSError, match="has no workers; start some"):
            list(results)
    assert "waiting 1 s for one" in capsys.readouterr().err
