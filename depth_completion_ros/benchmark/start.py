"""Start-up and peak memory, each in a process of its own."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

import numpy as np

from depth_completion_ros.benchmark.cases import Case
from depth_completion_ros.benchmark.timing import Row, Subject, peak_mb
from depth_completion_ros.errors import DepthCompletionError

_NETWORK_LIBRARIES = ("torch", "openvino", "onnxruntime", "numba")
_API = """
import json, sys, numpy
from depth_completion_ros import Completer
Completer(**json.loads(sys.argv[1])).complete(**numpy.load(sys.argv[2]))
"""
_COMMAND = """
from depth_completion_ros.cli import app
app(standalone_mode=False)
"""
# The child's own account, since `getrusage` would include what its parent held.
_REPORT = """
import json, sys, time
print(json.dumps([time.monotonic(), open("/proc/self/status").read(), list(sys.modules)]))
"""


def command(*arguments: str) -> Row:
    """`depth-completion` with these arguments, from start to end."""
    return _child(_COMMAND, *arguments)


def api(subject: Subject, case: Case) -> Row:
    """From starting Python to the first result of `Completer.complete`."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "case.npz")
        np.savez(path, rgb=case.rgb, sparse=case.sparse, K=case.K)
        return _child(_API, json.dumps(subject.parameters), str(path))


def _child(program: str, *arguments: str) -> Row:
    started = monotonic()
    words = [sys.executable, "-c", program + _REPORT, *arguments]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        raise DepthCompletionError(f"a process that was being timed failed:\n{done.stderr}")
    ended, status, modules = json.loads(done.stdout.splitlines()[-1])
    loaded = " ".join(name for name in _NETWORK_LIBRARIES if name in modules)
    return {"seconds": ended - started, "peak_mb": peak_mb(status), "loads": loaded or "none"}
