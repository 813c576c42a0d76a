"""Peak memory, as Linux counts it."""

import ctypes
import multiprocessing
import re
import time
from pathlib import Path


def _status(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measured(call):
    """The seconds that a function takes, the most bytes that it adds, and its result."""
    ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed earlier would be used again, and not counted
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, start = _status("VmRSS"), time.perf_counter()
    result = call()
    return time.perf_counter() - start, _status("VmHWM") - before, result


def _child(call, prepare, pipe):
    prepare()
    pipe.send(measured(call))


def in_a_fork(call, prepare=lambda: None):
    """As `measured`, in a process of its own. `prepare` is not counted."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=_child, args=(call, prepare, theirs))
    child.start()
    theirs.close()
    found = ours.recv()
    child.join()
    return found
