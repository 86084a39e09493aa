"""A remote mount when its server is dead, slow or wrong; and its address, TLS and credential."""

import errno
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import fails_with, vecfs, wait_until
from harness.server import Server

from .foreign import DATABASE, make_collection, seen_in

TOKEN = "s3cret-t0ken-of-some-length"


@pytest.fixture(scope="module")
def made(chroma_port):
    return make_collection(chroma_port, 320)


def refused_mount(tmp_path, address, options="", status=1, **arguments):
    """What `vecfs mount` says."""
    said = vecfs(
        "mount", "-o", options, address, tmp_path / "mnt", status=status, **arguments
    ).stderr
    assert not (tmp_path / "mnt").exists()
    return said


def test_a_dead_server_is_an_error_until_it_is_back(make_mount, tmp_path):
    with Server(tmp_path) as server:
        host = f"127.0.0.1:{server.port}"
        mount = make_mount("allow_write,cache_seconds=0", store=f"chroma+http://{host}")
        collection = seen_in(mount, make_collection(server.port, 3))
        assert collection.names() == ["r0", "r1", "r2"]
    for use in (collection.export, lambda: os.listdir(mount / DATABASE)):
        with fails_with(errno.EIO):
            use()
        assert host in mount.errors()[-1]
    assert host in collection.errors()[-1]
    assert host in refused_mount(tmp_path, f"chroma+http://{host}")
    with Server(tmp_path, f"listen={host}"):
        collection.put("r3", [3, 1])
        assert collection.ids(embedding=[9, 1], k=2) == ["r3", "r2"]
    mount.unmount()


def test_a_silent_server_is_an_error_after_the_deadline(made, proxy, mount_proxy):
    collection = seen_in(mount_proxy("timeout=2,cache_seconds=600"), made)
    assert collection.ids(embedding=[0, 1], k=1) == ["r0"]
    proxy.fault = proxy.hang
    with fails_with(errno.EIO):
        collection.get("r1")
    assert f"127.0.0.1:{proxy.server_port}" in collection.errors()[-1]
    assert len(proxy.sent("get")) == 1
    proxy.fault = None
    wait_until(lambda: os.path.exists(collection / "records/r1"), "the mount to recover")


def test_ctrl_c_and_unmounting_do_not_wait_for_a_silent_server(made, proxy, mount_proxy):
    mount = mount_proxy("timeout=86400,cache_seconds=600")
    collection = seen_in(mount, made)
    assert collection.stats()["records"] == 320
    proxy.fault = proxy.hang

    def start_reader(name):
        waiting = len(proxy.sent("get"))
        reader = subprocess.Popen(["cat", collection / name], stderr=subprocess.DEVNULL)
        wait_until(lambda: len(proxy.sent("get")) > waiting, "the request")
        return reader

    for name in ("records/r1", "export"):
        reader = start_reader(name)
        reader.send_signal(signal.SIGINT)
        assert reader.wait(60) == -signal.SIGINT
    reader = start_reader("records/r2")
    mount.stop()
    assert reader.wait(60) == 1, "cat must fail"


def cut_connection(handler, status, body):
    handler.answer(status, body[: len(body) // 2], length=len(body))


def cut_json(handler, status, body):
    handler.answer(status, body[: len(body) // 2])


def shorten_a_column(handler, status, body):
    answer = json.loads(body)
    answer["embeddings"].pop()
    handler.answer(status, json.dumps(answer).encode())


def answer_as_a_gateway(handler, *_):
    handler.answer(404, b"<h1>Not Found</h1>")


@pytest.mark.parametrize("spoil", [cut_connection, cut_json, shorten_a_column, answer_as_a_gateway])
def test_a_partial_answer_is_an_error_and_no_short_backup(made, proxy, mount_proxy, spoil):
    def spoil_later_records(handler, request):
        is_later = request.body.get("offset") or request.body.get("ids") == ["r310"]
        if not is_later or "embeddings" not in request.body["include"]:
            return False
        spoil(handler, *handler.forward())
        return True

    collection = seen_in(mount_proxy("cache_seconds=600"), made)
    proxy.fault = spoil_later_records
    with fails_with(errno.EIO):
        collection.export()
    assert len(proxy.sent("get")) <= 8, "the tries are bounded"
    tar = subprocess.run(["tar", "-C", collection, "-c", "records"], capture_output=True)
    assert tar.returncode == 2 and b"r310" in tar.stderr


def test_only_what_is_safe_is_sent_again(made, proxy, mount_proxy):
    lost_a_race = b'{"error":"InternalError","message":"Internal error: Error finding id"}'
    busy = [(429, b"{}"), (503, b"{}"), (500, lost_a_race)]

    def be_busy(handler, request):
        if request.route == "query" and busy:
            handler.answer(*busy.pop())
        elif request.method == "POST" and request.route == "collections":
            handler.forward()
            handler.close_connection = True
        else:
            return False
        return True

    mount = mount_proxy()
    proxy.fault = be_busy
    assert seen_in(mount, made).ids(embedding=[0, 1], k=1) == ["r0"]
    assert len(proxy.sent("query")) == 4
    with fails_with(errno.EIO):
        (mount / DATABASE / "unanswered").mkdir()
    assert "may or may not" in mount.errors()[-1]
    assert [request.method for request in proxy.sent("collections")] == ["POST"]
    assert (mount / DATABASE / "unanswered").is_dir()


def test_a_second_address_takes_over(made, chroma_port, proxy, make_mount):
    address = f"{proxy.address},127.0.0.1:{chroma_port}"
    collection = seen_in(make_mount("timeout=3,cache_seconds=600", store=address), made)
    assert collection.stats()["records"] == 320
    proxy.fault = proxy.hang
    assert [collection.get(name)["id"] for name in ("r1", "r2")] == ["r1", "r2"]
    assert len(proxy.sent("get")) == 1


def test_a_write_that_may_yet_arrive_is_not_overtaken(chroma_port, proxy, make_mount):
    made = make_collection(chroma_port)
    address = f"{proxy.address},127.0.0.1:{chroma_port}"
    collection = seen_in(make_mount("allow_write,timeout=1.5", store=address), made)
    proxy.fault = lambda handler, request: request.route == "add" and proxy.hang(handler, request)
    with fails_with(errno.EIO):
        collection.put("a", [1, 1])
    assert (len(proxy.sent("add")), made.count()) == (1, 0)


def test_the_credential_is_sent_and_never_shown(made, proxy, mount_proxy, tmp_path):
    def quote_it(handler, request):
        message = f"no good: {request.headers['Authorization']}"
        handler.answer(500, json.dumps({"error": "InternalError", "message": message}).encode())
        return True

    (tmp_path / "token").write_text(TOKEN + "\n")
    mount = mount_proxy(f"token_file={tmp_path}/token")
    assert seen_in(mount, made).get("r1")["id"] == "r1"
    for request in proxy.requests:
        assert request.headers["Authorization"] == f"Bearer {TOKEN}"
        assert request.headers["X-Chroma-Token"] == TOKEN
    proxy.fault = quote_it
    with fails_with(errno.EIO):
        seen_in(mount, made).get("r2")
    shown = [Path(f"/proc/{mount.pid}/{name}").read_text() for name in ("cmdline", "mounts")]
    assert "500" in mount.errors()[-1]
    assert TOKEN not in "".join([*shown, *mount.errors(), mount.log()])


@pytest.mark.parametrize(
    ("address", "options", "reason"),
    [
        (f"chroma+http://ann:{TOKEN}@127.0.0.1:{{port}}", "", "token_file"),
        (f"chroma+http://127.0.0.1:{{port}}/?token={TOKEN}", "", "token_file"),
        ("http://127.0.0.1:{port}", "", "chroma+http://"),
        ("chroma+http://127.0.0.1:70000", "", "HOST:PORT"),
        ("chroma+http://127.0.0.1:{port}/acme", "", "tenant=NAME"),
        ("opensearch+http://127.0.0.1:{port}", "", "/NAME"),
        ("chroma+http://127.0.0.1:{port}", "cache_seconds=soon", "number of seconds"),
        ("chroma+http://127.0.0.1:{port}", "listen=127.0.0.1:0", "folder"),
        ("{folder}/store", "allow_write", "remote store"),
    ],
)
def test_a_bad_address_or_option_is_refused(proxy, tmp_path, address, options, reason):
    address = address.format(port=proxy.server_port, folder=tmp_path)
    said = refused_mount(tmp_path, address, options, status=2)
    assert reason in said and TOKEN not in said
    assert not proxy.requests


def test_tls_is_verified_and_a_token_is_needed(make_mount, tmp_path):
    cert, key, token = tmp_path / "cert.pem", tmp_path / "key.pem", tmp_path / "token"
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    token.write_text(TOKEN)
    trust = {"CURL_CA_BUNDLE": str(cert)}
    with Server(tmp_path, f"cert={cert},key={key},token_file={token}") as server:
        address, options = f"chroma+https://127.0.0.1:{server.port}", f"token_file={token}"
        assert "certificate" in refused_mount(tmp_path, address, options)
        by_name = address.replace("127.0.0.1", "localhost")
        assert "certificate" in refused_mount(tmp_path, by_name, options, env=trust)
        assert "token_file" in refused_mount(tmp_path, address, env=trust)
        mount = make_mount(options, store=address, env=trust)
        assert os.listdir(mount / "default_tenant") == ["default_database"]
