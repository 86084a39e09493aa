"""Has the calls of a process fail on cue, through tests/fault_injection/faults.c."""

import ctypes
import os

from .command import VECFS
from .preload import shared_struct

BUILT = VECFS.parents[1] / "tests/fault_injection"


class Plan(ctypes.Structure):
    """The struct of faults.h."""

    _fields_ = [(name, ctypes.c_int64) for name in ("code", "countdown", "lasting", "failures")]


def preload(tmp_path):
    """A plan, and the environment for a daemon that follows it."""
    plan = shared_struct(Plan, tmp_path / "plan")
    env = {
        "LD_PRELOAD": BUILT / "preload_faults.so",
        "VECFS_FAULT_PLAN": tmp_path / "plan",
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    return plan, env
