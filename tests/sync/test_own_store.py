"""With nothing set up, vecfs sync mounts the user's own store and pulls the model."""

import json
import os
import signal
import subprocess

import pytest

from harness import require_runtime, vecfs, wait_until
from harness.manual import unmount_under
from harness.mount import is_mounted
from text.mock_endpoint import Reply, Server
from text.reference import DEFAULT, INT8, pulled_model

from .folder import NOTHING, user_environment


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home/notes").mkdir(parents=True)
    (tmp_path / "home/notes/bread.md").write_text("Knead the dough.\n")
    yield tmp_path / "home"
    unmount_under(tmp_path)


@pytest.fixture
def run(home, endpoint, tmp_path):
    env = user_environment(home, VECFS_OPTIONS=endpoint.mount_options(tmp_path))
    return lambda *args, cwd="notes": vecfs(*args, cwd=home / cwd, env=env)


def test_it_mounts_the_store_when_it_must(home, run):
    store = home / ".local/share/vecfs/store"
    assert f"mounting {store} at {home}/vecfs\n" in run("sync").stderr
    assert (home / "vecfs/local/files/notes/documents/bread.md").exists()
    assert run("sync").stderr == ""
    vecfs("unmount", home / "vecfs")
    assert run("find", "dough").stdout == "bread.md:1:Knead the dough.\n"
    (home / "vecfs/local/files/other").mkdir()
    assert (home / "vecfs/local/files/other/find").is_symlink()

    daemon = subprocess.check_output(["pgrep", "-f", f"mount .* {store} "], text=True)
    os.kill(int(daemon), signal.SIGKILL)
    wait_until(lambda: subprocess.run(["stat", "-f", home / "vecfs"]).returncode, "its death")
    assert run("sync").stdout == NOTHING


def test_it_hides_nothing_that_is_at_the_usual_place(home, run):
    (home / "notes").rename(home / "vecfs")
    assert run("sync", cwd="vecfs").stdout.startswith("1 added")
    assert not is_mounted(home / "vecfs")
    assert is_mounted(home / ".local/share/vecfs/store.mount")


def test_a_home_folder_is_synced_without_the_store_and_its_mount(home, run):
    assert run("sync", "--hidden", cwd=".").stdout == "1 added, 0 changed, 0 removed, 0 skipped\n"
    assert run("sync", "--hidden", cwd=".").stdout == NOTHING


def embedder_of(collection):
    return json.loads((collection / "config.json").read_text())["embedder"]


def test_the_first_run_pulls_the_int8_model_alone(home):
    require_runtime()
    files = {"vocab.txt": "vocab.txt", "model_quantized.onnx": "onnx/model.onnx"}
    model = pulled_model(INT8)

    def serve(request):
        return Reply(200, (model / files[request.path.rpartition("/")[2]]).read_bytes())

    with Server(serve) as hub:
        env = user_environment(home, XDG_CACHE_HOME=None, HF_ENDPOINT=hub.address)
        result = vecfs("sync", home / "notes", env=env)
    assert f"fetching {INT8}" in result.stderr
    assert result.stdout == "1 added, 0 changed, 0 removed, 0 skipped\n"
    assert embedder_of(home / "vecfs/local/files/notes") == INT8
    assert os.listdir(home / ".cache/vecfs/models") == [INT8]


@pytest.mark.parametrize("choice", ["an existing collection", "embedder=", "embedders="])
def test_a_choice_of_the_default_model_stands(home, make_mount, choice):
    require_runtime()
    file = home / "embedders.json"
    file.write_text(json.dumps({DEFAULT: {"path": str(pulled_model())}}))
    options = {"embedder=": f"embedder={DEFAULT}", "embedders=": f"embedders={file}"}
    collection = make_mount(options.get(choice, "defaults")) / "a/b/notes"
    if choice not in options:
        collection.mkdir(parents=True)
    cache = pulled_model().parents[2]
    vecfs("sync", home / "notes", collection, env=user_environment(home, XDG_CACHE_HOME=cache))
    assert embedder_of(collection) == DEFAULT
