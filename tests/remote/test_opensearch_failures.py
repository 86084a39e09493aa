"""Dead nodes and lost shards in the real cluster, and replies that a proxy spoils or loses."""

import errno
import json
import os
import signal
import subprocess
import time
from functools import partial
from itertools import count

import pytest

from harness import Collection, fails_with, wait_until
from harness.background import repeating
from harness.opensearch import NODES

from .proxy import Proxy

PLACE = "t/d/c"
POINTS = [{"id": f"p{n:02}", "embedding": [n, 0]} for n in range(60)]


class Client:
    """A mount that writes, and checks each answer against what has been acknowledged."""

    def __init__(self, mount, name):
        self.collection = Collection(mount / PLACE)
        self.name = name
        self.written = []
        self.answers = 0

    def write(self):
        name = f"{self.name}{len(self.written)}"
        record = {"id": name, "metadata": {"by": self.name}, "embedding": [-1000, len(name)]}
        self.collection.put(name, record)
        self.written.append(record)
        time.sleep(0.1)

    def read(self):
        acknowledged = {record["id"] for record in self.written}
        assert self.collection.ids(embedding=[99, 0], k=60) == [p["id"] for p in POINTS[::-1]]
        exported = [record["id"] for record in self.collection.export()]
        assert len(set(exported)) == len(exported)
        assert set(exported) >= acknowledged | {point["id"] for point in POINTS}
        self.answers += 1
        time.sleep(0.3)


@pytest.mark.deadline(600)
def test_killing_any_one_node_fails_nothing_and_loses_nothing(own_cluster, make_mount):
    with own_cluster.store() as name:
        mounts = [make_mount("timeout=120", store=own_cluster.address(name, n)) for n in (0, 1)]
        mounts[0].collection(PLACE).load(POINTS)
        clients = [Client(mount, letter) for mount, letter in zip(mounts, "ab", strict=True)]

        def progress():
            return [n for client in clients for n in (len(client.written), client.answers)]

        def has_gone_on(before):
            return all(now >= then + 2 for now, then in zip(progress(), before, strict=True))

        for node in NODES:
            with repeating(*[work for client in clients for work in (client.write, client.read)]):
                wait_until(partial(has_gone_on, progress()), "the clients")
                own_cluster.kill(node)
                wait_until(partial(has_gone_on, progress()), f"the clients without node {node}")
            own_cluster.start()

        fresh = make_mount(store=own_cluster.address(name))
        wanted = POINTS + clients[0].written + clients[1].written
        assert Collection(fresh / PLACE).export() == sorted(wanted, key=lambda r: r["id"])


def test_a_hung_write_ends_at_the_deadline_and_the_mount_recovers(own_cluster, make_mount):
    with own_cluster.store() as name:
        make_mount(store=own_cluster.address(name)).collection(PLACE).put("a", [0, 0])
        mount = make_mount("timeout=2", store=own_cluster.address(name))
        collection = Collection(mount / PLACE)
        with open(collection / "import", "wb", buffering=0) as file:
            for node in (1, 2):
                own_cluster.signal(node, signal.SIGSTOP)
            try:
                with fails_with(errno.EIO):
                    file.write(b'{"id":"b","embedding":[1,0]}\n')
            finally:
                for node in (1, 2):
                    own_cluster.signal(node, signal.SIGCONT)
        assert any(host in mount.errors()[-1] for host in own_cluster.hosts)

        def write_again():
            script = 'cd "$0" && echo [2,0] >records/b && echo [9,0] >query && cat query'
            return subprocess.run(["bash", "-c", script, collection], capture_output=True).stdout

        assert json.loads(wait_until(write_again, "the mount").splitlines()[0])["distance"] == 49


def test_a_lost_shard_is_an_error_and_no_short_answer(own_cluster, make_mount):
    with own_cluster.store() as name:
        original = make_mount(store=own_cluster.address(name)).collection(PLACE)
        original.load(POINTS)
        index = f"{name}.{original.stats()['uuid']}"
        settings = {"number_of_replicas": 0, "routing.rebalance.enable": "none"}
        own_cluster.call("PUT", f"/{index}/_settings", settings)
        shard = own_cluster.call("GET", f"/_cat/shards/{index}?format=json")[0]
        own_cluster.kill(int(shard["node"][1:]))
        own_cluster.call("GET", "/_cluster/health?wait_for_nodes=2&timeout=60s")
        assert 0 < own_cluster.call("GET", f"/{index}/_count")["count"] < len(POINTS)

        mount = make_mount("timeout=3,cache_seconds=600", store=own_cluster.address(name))
        collection = Collection(mount / PLACE)
        tar = subprocess.run(["tar", "-C", collection, "-c", "records"], capture_output=True)
        assert tar.returncode == 2 and b"Input/output error" in tar.stderr
        for use in (collection.export, partial(collection.query, [0, 0])):
            with fails_with(errno.EIO):
                use()

        own_cluster.start()
        wait_until(lambda: b"p59" in read_or_nothing(collection / "export"), "the mount")
        assert collection.export() == POINTS


def read_or_nothing(path):
    return subprocess.run(["cat", path], capture_output=True).stdout


@pytest.fixture
def proxied(cluster, make_mount):
    """The proxy, a collection through it, and the same collection directly."""
    with cluster.store() as name, Proxy(cluster.ports[0]) as proxy:
        direct = make_mount("cache_seconds=0", store=cluster.address(name)).collection(PLACE)
        address = f"opensearch+http://127.0.0.1:{proxy.server_port}/{name}"
        yield proxy, Collection(make_mount("cache_seconds=0", store=address) / PLACE), direct


def once(route, fault):
    """A fault for the next write whose route starts so."""
    calls = count()
    return lambda handler, request: (
        request.method != "GET"
        and request.route.startswith(route)
        and next(calls) == 0
        and fault(handler)
    )


def lose_reply(meanwhile=lambda: None):
    def fault(handler):
        handler.forward()
        meanwhile()
        handler.close_connection = True
        return True

    return fault


def test_a_write_that_is_sent_again_is_made_once_and_reported_rightly(proxied):
    proxy, collection, direct = proxied
    direct.put("first", [0, 0])

    proxy.fault = once("_bulk", lose_reply(lambda: direct.put("a", [2, 0])))
    collection.put("a", [1, 0])
    assert direct.get("a")["embedding"] == [2, 0], "the later write stays"
    assert len(proxy.sent("_bulk")) == 2

    proxy.fault = once("_bulk", lose_reply(lambda: direct.put("a", [3, 0])))
    collection.delete("a")
    assert direct.get("a")["embedding"] == [3, 0]

    proxy.fault = once("_bulk", lose_reply())
    assert collection.command('delete {"ids":["a"]}') == [{"matched": 1}]

    proxy.fault = once("catalogue", lose_reply((direct.path.parents[1] / "other").mkdir))
    (collection.path.parents[1] / "made").mkdir()
    assert sorted(os.listdir(direct.path.parents[1])) == ["d", "made", "other"]

    def overwrite_often():
        for n in range(9):
            direct.put("first", [n, 5])

    proxy.fault = once("_bulk", lose_reply(overwrite_often))
    with fails_with(errno.EIO):
        collection.put("first", [1, 1])
    assert "may or may not have been made" in collection.errors()[-1]
    assert direct.get("first")["embedding"] == [8, 5]


def changed(change):
    """A fault that edits the real reply."""

    def fault(handler):
        status, body = handler.forward()
        reply = json.loads(body)
        change(reply)
        handler.answer(status, json.dumps(reply).encode())
        return True

    return fault


def test_a_partial_reply_with_status_200_is_never_believed(proxied):
    proxy, collection, direct = proxied
    direct.load(POINTS)

    def drop_a_shard(reply):
        reply["_shards"]["successful"] -= 1
        del reply["hits"]["hits"][5:]

    def time_out(reply):
        reply["timed_out"] = True
        del reply["hits"]["hits"][5:]

    def fail_a_get(reply):
        reply["docs"] = [{"error": {"type": "no_shard_available_action_exception"}}]

    for change in (drop_a_shard, time_out):
        proxy.fault = once("_search", changed(change))
        assert len(collection.query([0, 0])) == 10
    proxy.fault = once("_mget", changed(fail_a_get))
    assert collection.get("p07") == POINTS[7]

    def refuse(status, kind):
        items = [{"create": {"status": status, "error": {"type": kind, "reason": "secret"}}}]
        return lambda handler: handler.answer(200, json.dumps({"items": items}).encode()) or True

    proxy.fault = once("_bulk", refuse(429, "rejected_execution_exception"))
    collection.put("busy", [1, 1])
    assert direct.get("busy")["embedding"] == [1, 1]
    proxy.fault = once("_bulk", refuse(400, "mapper_parsing_exception"))
    with fails_with(errno.EIO):
        collection.put("bad", [1, 1])
    assert "mapper_parsing_exception" in collection.errors()[-1]
    assert "secret" not in collection.errors()[-1]


def stand_in_for_plugin(handler, request):
    """Claims to have the k-NN plugin, and passes each request on without the plugin's parts."""
    body = json.loads(handler.body) if request.route != "_bulk" and handler.body else {}
    if request.route == "plugins":
        plugins = [{"name": "opensearch-knn"}]
        return changed(lambda r: [n.update(plugins=plugins) for n in r["nodes"].values()])(handler)
    if request.route == "_mapping":
        handler.answer(200, b'{"acknowledged":true}')
        return True
    if body.get("settings", {}).pop("knn", None):
        handler.body = json.dumps(body).encode()
    if "nested" in body.get("query", {}):
        (knn,) = body["query"]["nested"]["query"]["knn"].values()
        handler.body = json.dumps(body | {"query": knn.get("filter", {"match_all": {}})}).encode()
    return False


def test_requests_to_the_knn_plugin_have_its_published_form(proxied):
    proxy, collection, _ = proxied
    proxy.fault = stand_in_for_plugin
    collection.configure(space="cosine", hnsw={"max_neighbors": 24, "ef_construction": 99})
    passages = [{"start": 0, "end": 1, "embedding": v} for v in ([1, 0], [0, 0], [0, 2])]
    collection.put("a", {"document": "x", "metadata": {"n": 1}, "passages": passages})
    collection.put("b", [1, 1])

    made = next(request for request in proxy.requests if "aliases" in request.body)
    assert made.body["settings"]["knn"] is True
    method = {"name": "hnsw", "engine": "faiss", "parameters": {"m": 24, "ef_construction": 99}}
    field = {"type": "knn_vector", "dimension": 2, "space_type": "cosinesimil", "method": method}
    assert [request.body for request in proxy.sent("_mapping")] == [
        {"properties": {"knn": {"type": "nested", "properties": {"cosinesimil_2": field}}}}
    ]
    written = proxy.sent("_bulk")[0].body[1]
    assert written["knn"] == [{"cosinesimil_2": [1, 0]}, {"cosinesimil_2": [0, 2]}]

    def sent_for(wanted, **request):
        assert collection.ids(**request) == wanted
        return proxy.sent("_search")[-1].body["query"]

    knn = {"vector": [0, 1], "k": 3, "method_parameters": {"ef_search": 70}}
    assert sent_for(["a", "b"], embedding=[0, 1], k=3, ef=70) == {
        "nested": {"path": "knn", "score_mode": "max", "query": {"knn": {"knn.cosinesimil_2": knn}}}
    }
    filtered = sent_for(["a"], embedding=[1, 1], where={"n": 1})
    assert "filter" in filtered["nested"]["query"]["knn"]["knn.cosinesimil_2"]
    assert "nested" not in sent_for(["a", "b"], embedding=[0, 1], exact=True)
    assert "nested" not in sent_for(["a", "b"], embedding=[0, 0])
    assert "nested" not in sent_for(["a"], embedding=[0, 1], where_document={"$regex": "x"})
