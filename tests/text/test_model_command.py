"""vecfs model, against a mirror of the Hub on loopback."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import vecfs
from harness.terminal import vecfs_on_terminal

from .mock_endpoint import Reply, Server
from .reference import DEFAULT, INT8, pulled_model

FILES = ["onnx/model.onnx", "vocab.txt"]


@pytest.fixture
def hub():
    """Redirects, as the real one does. `instead` holds other replies, by file."""
    sources = {name: pulled_model() / name for name in FILES}
    sources["onnx/model_quantized.onnx"] = pulled_model(INT8) / "onnx/model.onnx"

    def reply_to(request):
        name = next(name for name in sources if request.path.endswith(name))
        if request.path.startswith(f"/Xenova/{DEFAULT}/resolve/"):
            return Reply(302, b"moved", {"Location": f"/content/{name}"})
        return server.instead.get(name) or Reply(200, sources[name].read_bytes())

    with Server(reply_to) as server:
        server.instead = {}
        yield server


@pytest.fixture
def env(hub, tmp_path):
    return {"HF_ENDPOINT": hub.address + "/", "XDG_CACHE_HOME": tmp_path}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "vecfs/models" / DEFAULT


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_pull_fetches_once_and_mends_damage(hub, env, folder):
    assert vecfs("model", "list", env=env).stdout.splitlines() == [
        f"{DEFAULT}\tmissing\t90 MB\t{folder}",
        f"{INT8}\tmissing\t23 MB\t{folder.with_name(INT8)}",
    ]
    with ThreadPoolExecutor() as pool:
        pulls = list(pool.map(lambda _: vecfs("model", "pull", DEFAULT, env=env), range(2)))
    assert [pull.stdout for pull in pulls] == ["", ""]
    assert files_in(folder) == FILES and len(hub.requests) == 4
    assert "\tpresent\t" in vecfs("model", "list", DEFAULT, env=env).stdout

    sound = (folder / "vocab.txt").read_bytes()
    (folder / "vocab.txt").write_bytes(sound.upper())
    (folder / "vocab.txt.part").write_text("left by an interrupted pull")
    vecfs("model", "pull", DEFAULT, env=env)
    assert (folder / "vocab.txt").read_bytes() == sound
    assert files_in(folder) == FILES and len(hub.requests) == 6


def test_pull_with_no_name_fetches_both_built_in_models(env):
    vecfs("model", "pull", env=env)
    listed = [line.split("\t")[:2] for line in vecfs("model", "list", env=env).stdout.splitlines()]
    assert listed == [[DEFAULT, "present"], [INT8, "present"]]


def test_a_terminal_gets_a_progress_bar(hub, env):
    answer = hub.reply_to

    def slowly(request):
        time.sleep(0.3)
        return answer(request)

    hub.reply_to = slowly
    assert "%" in vecfs_on_terminal("model", "pull", DEFAULT, env=env)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply(200, b"something else"), "checksum"),
        (Reply(404, b"no"), "HTTP 404"),
        (Reply(None), "Server returned nothing"),
        (Reply(200, bytes(300_000)), "longer than"),
    ],
)
def test_a_bad_download_leaves_nothing(hub, env, folder, reply, reason):
    hub.instead["vocab.txt"] = reply
    assert reason in vecfs("model", "pull", DEFAULT, env=env, status=1).stderr
    assert files_in(folder) == []


def test_a_busy_hub_is_waited_for(hub, env, folder):
    answer, refusals = hub.reply_to, [Reply(429), Reply(503, b"", {"Retry-After": 2})]
    hub.reply_to = lambda request: refusals.pop(0) if refusals else answer(request)
    assert "waiting 2 s" in vecfs("model", "pull", DEFAULT, env=env).stderr
    assert files_in(folder) == FILES


def test_the_cache_is_in_the_home_folder(tmp_path):
    listed = vecfs("model", "list", env={"XDG_CACHE_HOME": None, "HOME": tmp_path}).stdout
    assert listed.endswith(f"\t{tmp_path}/.cache/vecfs/models/{INT8}\n")
    assert os.listdir(tmp_path) == []


def test_a_cache_that_cannot_be_made(env, tmp_path):
    (tmp_path / "vecfs").touch()
    assert "cannot make the folder" in vecfs("model", "pull", DEFAULT, env=env, status=1).stderr


def test_wrong_usage(env):
    for arguments in [(), ("push",), ("pull", "a", "b"), ("--force", "pull")]:
        assert "--help" in vecfs("model", *arguments, env=env, status=2).stderr
    assert "embedders=FILE" in vecfs("model", "pull", "other", env=env, status=1).stderr
    assert "pull" in vecfs("model", "--help").stdout
