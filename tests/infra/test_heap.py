import platform
import subprocess
import sys

import pytest

# A thread fills 40 MB and keeps only its last block, which pins the others in the heap.
SCRIPT = """
import re, sys, threading, time
from tickwise_infra import heap

def megabytes():
    return int(re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024

if sys.argv[1] == "True":
    heap._TRIM_SECONDS = 0.01
    heap.keep_heap_small()
before, kept = megabytes(), []
thread = threading.Thread(target=lambda: kept.append([b"x" * n for n in 800 * [50_000]][-1]))
thread.start()
thread.join()
time.sleep(0.5)
print(megabytes() - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
@pytest.mark.parametrize("kept_small", [False, True])
def test_what_a_thread_has_freed_goes_back_to_the_system(kept_small):
    grown = float(subprocess.check_output([sys.executable, "-c", SCRIPT, str(kept_small)]))
    assert (grown < 10) == kept_small
