import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="tunes glibc's heap")

FREEING = """
from hsisr.runtime import heap
heap.reuse_freed_memory()
start, limit = heap._resident_bytes(), heap.growth_limit(2**26)
for size in (2**25, 2**27):
    block = b"x" * size
    del block
    limit()
    print((heap._resident_bytes() - start) >> 20)
"""


def test_freed_memory_is_kept_up_to_a_limit_and_then_given_back():
    below, above = map(int, subprocess.check_output([sys.executable, "-c", FREEING]).split())
    assert below > 24
    assert above < 8
