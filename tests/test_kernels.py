"""The kernel cache, and the kernels on a processor with no vector extensions."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
KERNEL = """
from coversieve.kernels.jit import kernel
from numbers_used import STEP

@kernel
def advanced(x):
    return x + STEP
"""


def test_a_cached_kernel_follows_the_constants_it_imports_and_survives_a_full_disk(tmp_path):
    def answer(step, most_bytes=resource.RLIM_INFINITY):
        (tmp_path / "numbers_used.py").write_text(f"STEP = {step}")
        probe = (
            f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({most_bytes},) * 2);"
            "from own import advanced; print(advanced(1), len(advanced.stats.cache_hits))"
        )
        return subprocess.check_output([sys.executable, "-Bc", probe], cwd=tmp_path).split()

    (tmp_path / "own.py").write_text(KERNEL)
    assert answer(1) == [b"2", b"0"]
    assert answer(1) == [b"2", b"1"]
    assert answer(2, most_bytes=2000) == [b"3", b"0"]
    assert answer(2) == [b"3", b"0"]


@pytest.mark.parametrize(
    "tests",
    [
        "test_exactness.py test_descriptor.py test_released_catalogs.py test_store.py",
        "test_learned_matcher.py test_published_matchers.py test_shortlist.py",
    ],
)
def test_kernels_meet_their_definitions_on_the_generic_target(tests):
    """Without real data, so that only the quick comparisons with plain oracles run."""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "COVERSIEVE_DATA": "/nowhere"}
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", *tests.split()]
    done = subprocess.run(command, cwd=ROOT / "tests", env=environment, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()
