"""Running a program as a strict container would: on a read-only root, as a user with no name."""

import shutil
import subprocess

import pytest

READ_ONLY = ["bwrap", "--ro-bind", "/", "/", "--unshare-user", "--uid", "54321", "--gid", "54321"]
READ_ONLY += ["--dev", "/dev", "--proc", "/proc", "--die-with-parent"]


def can_sandbox():
    return shutil.which("bwrap") and subprocess.run([*READ_ONLY, "true"]).returncode == 0


needs_sandbox = pytest.mark.skipif(not can_sandbox(), reason="needs bubblewrap, and namespaces")
