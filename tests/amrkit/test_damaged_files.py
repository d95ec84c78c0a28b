import json
import subprocess
import sys
from pathlib import Path

import pytest

from amrkit_core.faults import reading


def test_an_error_names_its_file_once():
    with (
        pytest.raises(ValueError, match=r"^a: the file is damaged or cut off \('key'\)$"),
        reading("b"),
        reading("a"),
    ):
        raise KeyError("key")


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory through /proc")
def test_damaged_files_give_samples_or_a_clear_error():
    script = Path(__file__).with_name("fuzz_readers.py")
    run = subprocess.run([sys.executable, script, "100"], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert min(json.loads(run.stdout).values()) > 100
