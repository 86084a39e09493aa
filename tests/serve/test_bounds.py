"""Large bodies, many connections and slow clients are refused, and the server goes on serving."""

import contextlib
import http.client
import json
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.process import peak_bytes
from harness.server import Server
from harness.usage import is_sanitized

MIB = 1 << 20
CAP = 1024 * MIB
CONNECTIONS = 256


@pytest.fixture
def server(tmp_path):
    """With its address space capped, which the sanitizers cannot run under."""
    wrapper = [] if is_sanitized() else ["prlimit", f"--as={CAP}"]
    with Server(tmp_path, wrapper=wrapper) as server:
        yield server
        assert is_sanitized() or peak_bytes(server.daemon.pid) < CAP


@pytest.fixture
def connect(server):
    with contextlib.ExitStack() as stack:

        def open_and_send(data):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 60))
            client.sendall(data)
            return client

        yield open_and_send


def head(things, framing):
    lines = [f"POST /api/v2{things.path}/get HTTP/1.1", "Host: localhost", framing]
    return "\r\n".join([*lines, "Content-Type: application/json", "", ""]).encode()


def reply_on(client):
    reply = http.client.HTTPResponse(client)
    reply.begin()
    return reply.status, json.loads(reply.read())


def padded(size):
    return b'{"unknown":"' + b"x" * (size - 14) + b'"}'


def test_a_body_may_have_40_mib(things, connect):
    assert things.api.send("POST", f"{things.path}/get", padded(40 * MIB))[0] == 200
    assert "40 MiB" in things.api.refusal(413, "POST", f"{things.path}/get", padded(40 * MIB + 1))
    assert reply_on(connect(head(things, f"Content-Length: {1 << 40}")))[0] == 413
    chunks = (b"100000\r\n" + b" " * MIB + b"\r\n") * 41 + b"0\r\n\r\n"
    assert reply_on(connect(head(things, "Transfer-Encoding: chunked") + chunks))[0] == 413


def test_bodies_share_a_budget_and_small_requests_go_on(things, connect):
    body = padded(40 * MIB)
    nearly_all = head(things, f"Content-Length: {len(body)}") + body[:-1]
    with ThreadPoolExecutor(8) as pool:
        clients = list(pool.map(connect, [nearly_all] * 8))
    assert things.get()["ids"] == []
    for client in reversed(clients):
        client.sendall(body[-1:])
    replies = [reply_on(client) for client in clients]
    assert {status for status, _ in replies} == {200, 503}
    assert all("try again" in reply["message"] for status, reply in replies if status == 503)
    assert things.api.send("POST", f"{things.path}/get", body)[0] == 200


def test_small_json_that_would_take_much_memory_is_refused(server, things):
    many = 3_000_000
    for route, body in [
        ("update", b'{"ids":[' + b'"a",' * many + b'"a"]}'),
        ("query", b'{"query_embeddings":[' + b"[1]," * many + b"[1]]}"),
        ("get", b'{"where":{"$or":[' + b"{}," * many + b"{}]}}"),
    ]:
        assert "split it" in things.api.refusal(413, "POST", f"{things.path}/{route}", body)


def test_a_reply_that_would_not_fit_is_refused(things):
    things.add(ids=["a"], embeddings=[[1]], documents=["x" * MIB])
    # With no cap, the bound is a quarter of the machine's memory.
    if not is_sanitized():
        assert "ask for fewer" in things.refusal(413, "query", query_embeddings=[[1]] * 2000)
    assert len(things.query(query_embeddings=[[1]] * 20)["documents"]) == 20


def test_idle_connections_make_way_and_busy_ones_do_not(server, things, connect):
    def heartbeat():
        return server.api().send("GET", "/heartbeat")

    things.api.connection.close()
    busy = [connect(head(things, "Content-Length: 2") + b"{") for _ in range(CONNECTIONS)]
    status, reply = heartbeat()
    assert status == 503 and "256 connections" in reply["message"]
    for client in busy:
        client.sendall(b"}")
        assert reply_on(client)[0] == 200
    wait_until(lambda: heartbeat()[0] == 200, "an idle connection to make way")


def test_slow_clients_are_cut_off(things, connect):
    def seconds_until_cut(start):
        client, began = connect(start), time.monotonic()
        with contextlib.suppress(ConnectionError):
            while not select.select([client], [], [], 0.5)[0]:
                assert time.monotonic() < began + 55, "it outlasted the deadline"
                client.sendall(b"x" if start else b"")
        return time.monotonic() - began

    starts = [b"", b"GET /api/v2/heartbeat HTTP/1.1\r\nX: ", head(things, "Content-Length: 9999")]
    with ThreadPoolExecutor(len(starts)) as pool:
        assert min(pool.map(seconds_until_cut, starts)) > 5
    assert things.count() == 0


def test_it_stops_with_clients_connected(tmp_path):
    (tmp_path / "own").mkdir()
    with contextlib.ExitStack() as clients, Server(tmp_path / "own") as server:
        things = server.api().collection()
        client = clients.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        client.sendall(head(things, "Content-Length: 2") + b"{")
        things.add(ids=["a"], embeddings=[[1]])
    with Server(tmp_path / "own") as server:
        assert server.api().collection().get()["ids"] == ["a"]
