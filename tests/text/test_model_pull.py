"""vecfs model pull OWNER/NAME, against a stand-in for the Hub on loopback."""

import errno
import hashlib
import shutil

import pytest

from harness import fails_with, require_runtime, vecfs

from .mock_endpoint import Reply, Server
from .reference import write_json
from .toy_model import embed, mean_of, tokenizer_json, write_model, write_modules

NAME = "someone/toy-v1.5"
NETWORK = "onnx/model.onnx"
TOKEN = "hf_0a1b2c3d"


class Hub(Server):
    """Like the real one, it sends the reader of a large file to another server.

    `revisions` holds a folder for each commit, the latest last. The next requests for the large
    file get what the functions in `script` make of the right reply.
    """

    def __init__(self, folder):
        super().__init__(self._resolve)
        self.revisions = {"1" * 40: folder}
        self.storage = Server(self._serve)
        self.script = []
        self.token = None

    def _resolve(self, request):
        if self.token and request.headers["Authorization"] != f"Bearer {self.token}":
            return Reply(401)
        revision, _, path = request.path.removeprefix(f"/{NAME}/resolve/").partition("/")
        commit = list(self.revisions)[-1] if revision == "main" else revision
        if commit not in self.revisions or not (file := self.revisions[commit] / path).exists():
            return Reply(404)
        headers = {"X-Repo-Commit": commit}
        if path != NETWORK:
            return Reply(200, file.read_bytes(), {**headers, "ETag": f'"{"e" * 40}"'})
        headers["X-Linked-ETag"] = f'"{hashlib.sha256(file.read_bytes()).hexdigest()}"'
        return Reply(302, b"", {**headers, "Location": f"{self.storage.address}/{commit}"})

    def _serve(self, request):
        content = (self.revisions[request.path[1:]] / NETWORK).read_bytes()
        reply = Reply(200, content, {"ETag": f'"{"f" * 64}"'})
        if request.headers["Range"]:
            start = int(request.headers["Range"].removeprefix("bytes=").rstrip("-"))
            reply.headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
            reply = Reply(206, content[start:], reply.headers) if content[start:] else Reply(416)
        return self.script.pop(0)(reply) if self.script else reply


def cut_short(reply):
    headers = {**reply.headers, "Content-Length": len(reply.body), "Connection": "close"}
    return Reply(reply.status, reply.body[:100], headers)


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "source"
    write_model(folder / NETWORK)
    write_json(folder / "tokenizer.json", tokenizer_json(lowercase=False))
    write_modules(folder, ("Pooling", {"pooling_mode": "lasttoken"}), ("Normalize", None))
    (folder / "model.safetensors").write_text("not needed")
    return folder


@pytest.fixture
def hub(source):
    with Hub(source) as server, server.storage:
        yield server


@pytest.fixture
def env(hub, tmp_path):
    return {"HF_ENDPOINT": hub.address, "XDG_CACHE_HOME": tmp_path, "HF_TOKEN": None}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "vecfs/models" / NAME


def pull(env, status=0, **more):
    return vecfs("model", "pull", NAME, env={**env, **more}, status=status).stderr


def state(env):
    rows = [line.split("\t") for line in vecfs("model", "list", env=env).stdout.splitlines()]
    return {row[0]: row[1] for row in rows}.get(NAME)


def test_a_pulled_model_is_usable_without_a_remount(make_mount, env, folder):
    require_runtime()
    collection = make_mount("", env).collection()
    collection.configure(embedder=NAME)
    with fails_with(errno.ENODATA):
        embed(collection, "Cat")
    assert f"vecfs model pull {NAME}" in collection.errors()[-1]

    pull(env)
    assert embed(collection, "Cat") == mean_of("[SEP]")
    assert state(env) == "present" and not (folder / "model.safetensors").exists()


def test_the_embedders_file_can_adjust_a_pulled_model(make_mount, env, source, tmp_path):
    require_runtime()
    write_modules(source, ("Pooling", {}))
    pull(env)
    write_json(tmp_path / "embedders.json", {NAME: {"document_prefix": "dog "}})
    mount = make_mount(f"embedder={NAME},embedders={tmp_path}/embedders.json", env)
    assert embed(mount.collection(), "Cat") == mean_of("[CLS]", "dog", "Cat", "[SEP]")


def test_the_token_goes_only_to_the_hub(hub, env, folder):
    hub.token = TOKEN
    assert "set $HF_TOKEN" in pull(env, status=1)
    assert "line break" in pull(env, status=1, HF_TOKEN=TOKEN + "\n")
    assert TOKEN not in pull(env, HF_TOKEN=TOKEN) + (folder / "vecfs-pull.json").read_text()
    assert [request.headers["Authorization"] for request in hub.storage.requests] == [None]


def test_a_broken_download_goes_on_where_it_stopped(hub, env, source, folder):
    hub.script = [lambda _: Reply(429), cut_short, cut_short, lambda _: Reply(403)]
    pull(env, status=1)
    assert state(env) == "missing"
    pull(env)
    ranges = [request.headers["Range"] for request in hub.storage.requests]
    assert ranges == [None, None, "bytes=100-", "bytes=200-", "bytes=200-"]
    assert (folder / NETWORK).read_bytes() == (source / NETWORK).read_bytes()
    assert sum(request.path.endswith("/tokenizer.json") for request in hub.requests) == 1


@pytest.mark.parametrize("size", [50, 5000])
def test_a_wrong_part_is_fetched_again(env, source, folder, size):
    (folder / "onnx").mkdir(parents=True)
    (folder / f"{NETWORK}.part").write_bytes(bytes(size))
    pull(env)
    assert (folder / NETWORK).read_bytes() == (source / NETWORK).read_bytes()


def test_a_wrong_checksum_is_not_kept(hub, env, folder):
    hub.script = [lambda reply: Reply(200, reply.body[::-1])]
    assert "checksum" in pull(env, status=1)
    assert list((folder / "onnx").iterdir()) == [] and state(env) == "missing"


def test_another_pull_mends_the_model_but_does_not_change_it(hub, env, source, folder, tmp_path):
    pull(env)
    hub.revisions["2" * 40] = shutil.copytree(source, tmp_path / "later")
    write_json(tmp_path / "later/tokenizer.json", tokenizer_json(lowercase=True))
    hub.requests.clear()
    (folder / "tokenizer.json").write_text("damaged")
    pull(env)
    assert (folder / "tokenizer.json").read_bytes() == (source / "tokenizer.json").read_bytes()
    assert len(hub.requests) == 1


def test_a_model_with_no_onnx_file_can_be_made_in_its_place(env, source, folder):
    (source / NETWORK).unlink()
    assert 'backend="onnx"' in pull(env, status=1) and state(env) is None
    shutil.copytree(source, folder, dirs_exist_ok=True)
    write_model(folder / NETWORK)
    assert state(env) == "present" and "left as it is" in pull(env)


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        ("tokenizer.json", {"model": {"type": "BPE"}}, '"BPE" is not supported'),
        ("modules.json", [{"type": "sentence_transformers.Transformer", "path": "../a"}], "Pool"),
    ],
)
def test_what_cannot_run_is_refused_before_its_network(hub, env, source, file, content, reason):
    write_json(source / file, content)
    assert reason in pull(env, status=1)
    assert hub.storage.requests == [] and state(env) is None


def test_wrong_names(hub, env):
    for name in ["../up", "a/..", "a/b/c", "a/", "a/b?c"]:
        assert "OWNER/NAME" in vecfs("model", "pull", name, env=env, status=1).stderr
    assert hub.requests == []
    assert "no model no/such" in vecfs("model", "pull", "no/such", env=env, status=1).stderr
