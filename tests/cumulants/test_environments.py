import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cumulants import extract_cumulants
from simulate import generate


def run(script, **variables):
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_threads_agree():
    iq = generate("QPSK", 1000, 1024, rng=0).iq
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(extract_cumulants, [iq] * 8))
    assert all(np.array_equal(result, extract_cumulants(iq)) for result in results)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_works_after_a_fork_and_loads_nothing_heavy():
    script = """
import os, sys, numpy as np
from cumulants import extract_cumulants
iq = np.tile(np.complex64([1, 1j, -1, -1j]), (2000, 256))
before = extract_cumulants(iq)
if os.fork() == 0:
    os._exit(7 if np.array_equal(extract_cumulants(iq), before) else 1)
print(os.waitstatus_to_exitcode(os.wait()[1]), {"sklearn", "torch"} & set(sys.modules))
"""
    assert run(script, NUMBA_NUM_THREADS="2") == "7 set()"


def test_works_where_no_cache_can_be_written():
    script = """
from unittest import mock
import numpy as np
with mock.patch("tempfile.TemporaryFile", side_effect=PermissionError):
    from cumulants import _kernel
    print(_kernel.origin_of.stats.cache_path, _kernel.origin_of(np.array([1.0, 0, 3, 0]), 2))
"""
    assert run(script) == "None (2.0, 0.0, 1.0)"


def test_cuda_path_under_the_simulator():
    script = """
import numpy as np, pytest
from numba import cuda
from cumulants import extract_cumulants
rng = np.random.default_rng(0)
for shape, dtype in [((2, 1, 1100), np.complex64), ((20,), np.complex128)]:
    iq = (1e4 * (rng.exponential(size=shape) + 1j * rng.random(shape))).astype(dtype)
    for names, normalize in [(None, True), (["C84", "C40"], False)]:
        got = extract_cumulants(cuda.to_device(iq), names, normalize).copy_to_host()
        np.testing.assert_allclose(got, extract_cumulants(iq, names, normalize), 1e-4, 1e-4)
iq[3] = np.nan
with pytest.raises(ValueError, match="frame 0 holds NaN at sample 3"):
    extract_cumulants(cuda.to_device(iq))
print("agrees")
"""
    assert run(script, NUMBA_ENABLE_CUDASIM="1") == "agrees"
