"""Starting a server, and who may reach it."""

import http.client
import ssl
import subprocess

import pytest

from harness import VECFS, require, vecfs
from harness.server import ANY_PORT, DEFAULT_DATABASE, Api, Server

COLLECTIONS = f"{DEFAULT_DATABASE}/collections"
# A network of its own, so that an address other than loopback is open to nobody.
ALONE = ["unshare", "--map-root-user", "--net", "--mount"]


@pytest.fixture
def alone():
    require(subprocess.run([*ALONE, "true"]).returncode == 0, "user namespaces")
    return ALONE


def test_another_address_needs_a_token_or_no_token(tmp_path, alone):
    command = [*alone, VECFS, "serve", "-o", "listen=0.0.0.0:0", tmp_path / "store"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and "token_file=FILE, or no_token" in result.stderr
    assert not (tmp_path / "store").exists()
    (tmp_path / "token").write_text("secret")
    for option in ["no_token", f"token_file={tmp_path}/token"]:
        with Server(tmp_path, f"listen=0.0.0.0:0,{option}", alone) as server:
            assert "http://0.0.0.0:" in server.log()


def test_it_needs_no_fuse(tmp_path, alone):
    no_devices = ["sh", "-c", 'mount -t tmpfs none /dev && exec "$@"', "sh"]
    with Server(
        tmp_path, wrapper=[*(word for word in alone if word != "--net"), *no_devices]
    ) as it:
        assert it.api().collection().count() == 0


@pytest.mark.parametrize("saved", [b"s3cret", b"s3cret\n", b"\xef\xbb\xbfs3cret \r\n"])
def test_the_token(tmp_path, saved):
    (tmp_path / "token").write_bytes(saved)
    with Server(tmp_path, f"token_file={tmp_path}/token") as server:
        api = server.api()
        assert "needs a token" in api.refusal(401, "POST", COLLECTIONS, {"name": "things"})
        for wrong in ["s3cre", "s3cret2", "S3CRET"]:
            assert "wrong" in api.refusal(401, "GET", "/version", None, {"X-Chroma-Token": wrong})
            api.refusal(401, "GET", "/version", None, {"Authorization": f"Bearer {wrong}"})
        for header in [{"Authorization": "Bearer s3cret"}, {"X-Chroma-Token": "s3cret"}]:
            assert server.api(header).call("GET", COLLECTIONS) == []
        assert "s3cre" not in server.log()


def test_what_a_web_page_could_send_is_refused(tmp_path):
    with Server(tmp_path, "allow_reset") as server:
        api, new = server.api(), {"name": "other"}
        api.collection()
        for host in ["page.example", "localhost.page.example:80", "127.0.0.1.page.example", ""]:
            assert "Host" in api.refusal(403, "GET", COLLECTIONS, None, {"Host": host})
        for kind in [None, "text/plain", "text/plain; application/json", "multipart/form-data"]:
            api.refusal(415, "POST", COLLECTIONS, new, {"Content-Type": kind})
        api.refusal(415, "POST", "/reset", None, {"Content-Type": "text/plain"})
        for method in ["POST", "OPTIONS"]:
            api.refusal(403, method, "/reset", None, {"Origin": "null", "Content-Type": None})
        for host in ["localhost", f"LOCALHOST:{server.port}", "[::1]:80", "127.0.0.1"]:
            assert api.send("GET", f"{COLLECTIONS}_count", None, {"Host": host}) == (200, 1)
        with_charset = {"Content-Type": "Application/JSON; charset=utf-8"}
        assert api.send("POST", COLLECTIONS, new, with_charset)[0] == 200


def test_tls(tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([*make.split(), *options], check=True, capture_output=True)
    with Server(tmp_path, f"cert={cert},key={key}") as server:
        context = ssl.create_default_context(cafile=cert)
        secure = http.client.HTTPSConnection("127.0.0.1", server.port, context=context)
        things = Api(server.port, connection=secure).collection()
        things.add(ids=["a"], embeddings=[[1]], documents=["x" * 300_000])
        assert things.get()["documents"] == ["x" * 300_000]
        with pytest.raises(OSError):
            server.api().call("GET", "/version")
    swapped = vecfs("serve", "-o", f"{ANY_PORT},cert={key},key={cert}", server.store, status=1)
    assert "a certificate and its private key" in swapped.stderr


def test_mistakes_in_starting_name_their_cause(server, tmp_path):
    (tmp_path / "empty").write_text("\n")
    (tmp_path / "wide").write_text("secret", encoding="utf-16")
    new = tmp_path / "new"
    for options, status, cause in [
        ("listen=8000", 1, "is not HOST:PORT"),
        ("listen=127.0.0.1:99999", 1, "is not HOST:PORT"),
        (f"listen=127.0.0.1:{server.port}", 1, "the port is in use"),
        (f"token_file={tmp_path}/gone", 1, "No such file"),
        (f"token_file={tmp_path}/empty", 1, "it is empty"),
        (f"token_file={tmp_path}/wide", 1, "one line of ASCII"),
        ("cert=only", 2, "both cert=FILE and key=FILE"),
        ("token_file=x,no_token", 2, "not both"),
    ]:
        assert cause in vecfs("serve", "-o", f"{ANY_PORT},{options}", new, status=status).stderr
    assert "need listen=" in vecfs("mount", "-o", "no_token", new, f"{new}.d", status=2).stderr
    assert not new.exists()
    taken = vecfs("serve", "-o", ANY_PORT, server.store, status=1).stderr
    assert f"serving at http://127.0.0.1:{server.port}; stop that first" in taken
