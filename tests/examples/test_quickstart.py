"""The README's first command, given a vecfs that is already built. .ci/run has it build one."""

import shutil
import subprocess

import pytest

from harness import REPO, VECFS, require_runtime, vecfs
from harness.command import environment
from harness.manual import unmount_under


@pytest.fixture
def quickstart(tmp_path):
    def run(program=VECFS):
        command = [REPO / "tools/quickstart", tmp_path / "a demo"]
        env = environment({"VECFS": program, "XDG_STATE_HOME": tmp_path / "state"})
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=200)
        assert result.returncode == 0, result.stdout + result.stderr
        assert '{"id":"tomato","distance":267,' in result.stdout
        assert f"unmount '{tmp_path}/a demo/mnt'" in result.stdout
        return result

    yield run
    unmount_under(tmp_path)


def test_it_searches_vectors_and_text_and_can_run_again(quickstart, tmp_path):
    require_runtime()
    first = quickstart().stdout
    found = first.split("$ vecfs find -k 3 how do I rotate the keys\n")[1]
    assert found.startswith("work/credentials.md:")
    assert "mounted already" in quickstart().stdout
    vecfs("unmount", tmp_path / "a demo/mnt")
    assert quickstart().stdout == first.replace("8 added", "0 added")


def test_without_the_text_runtime_it_says_so_and_succeeds(quickstart, tmp_path):
    """A copy of the program does not find the modules that were built beside it."""
    result = quickstart(shutil.copy(VECFS, tmp_path))
    assert "text does not yet" in result.stderr
    assert "rotate the keys" not in result.stdout
