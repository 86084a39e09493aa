"""A real OpenSearch cluster of three nodes on loopback, for the tests and the benchmark.

Usage: opensearch.py COMMAND...

Starts a cluster, runs the command with VECFS_TEST_CLUSTER naming the cluster's folder, and stops it
again. If that variable is set already, the command gets the cluster that it names. So
`opensearch.py bash` gives a shell whose test runs all share one. It needs only Python's library.
"""

import contextlib
import fcntl
import http.client
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

VARIABLE = "VECFS_TEST_CLUSTER"
INSTALLER = Path(__file__).resolve().parents[2] / "tools/setup/opensearch.sh"
NODES = range(3)
START_SECONDS = 400
# Every cluster of the makers' has these. Leaving the rest out shortens the start.
MODULES = ["analysis-common", "lang-painless", "transport-netty4"]
JAVA_OPTIONS = [
    "-Xms768m",
    "-Xmx768m",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "--enable-native-access=ALL-UNNAMED",
    "-Djava.awt.headless=true",
    "-Djava.locale.providers=SPI,CLDR",
    "-Dio.netty.noUnsafe=true",
    "-Dlog4j2.disable.jmx=true",
    "-Dlog4j.shutdownHookEnabled=false",
    "-Dopensearch.distribution.type=tar",
]
# Optimizing would cost a short run more processor time than it saves.
QUICK_COMPILER = "-XX:TieredStopAtLevel=1"
LOGGING = """\
appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d %p %c{1} %m%n
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
"""


def free_ports(count):
    """Below the range of outgoing connections, so that a node that restarts finds its own free."""
    ports = []
    for port in range(19200 + os.getpid() % 500 * 10, 32000):
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            ports.append(port)
        if len(ports) == count:
            return ports
    raise OSError("no ports are free")


def node_user():
    """OpenSearch refuses to run as root."""
    if os.getuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Cluster:
    """All its state is in `folder`, so any process may use it, and kill or start its nodes."""

    def __init__(self, folder):
        self.folder = Path(folder)
        state = json.loads((self.folder / "cluster.json").read_text())
        self.ports = state["ports"]
        self._java = state["java"]

    @classmethod
    def create(cls, folder, optimize=False):
        """Lays out a cluster in an empty folder. No node runs yet."""
        prefix = Path(subprocess.check_output([INSTALLER], text=True).strip())
        installed = prefix / "libexec/opensearch"
        home = folder / "home"
        for name in ("plugins", "bin"):
            (home / name).mkdir(parents=True)
        (home / "lib").symlink_to(installed / "lib")
        for module in MODULES:
            shutil.copytree(installed / "modules" / module, home / "modules" / module)
        ports = free_ports(2 * len(NODES))
        http_ports, transport_ports = ports[: len(NODES)], ports[len(NODES) :]
        for node in NODES:
            own = folder / f"n{node}"
            for name in ("config", "tmp"):
                (own / name).mkdir(parents=True)
            settings = {
                "cluster.name": folder.name,
                "node.name": own.name,
                "network.host": "127.0.0.1",
                "http.port": http_ports[node],
                "transport.port": transport_ports[node],
                "path.data": str(own / "data"),
                "path.logs": str(own / "logs"),
                "discovery.seed_hosts": [f"127.0.0.1:{port}" for port in transport_ports],
                "cluster.initial_cluster_manager_nodes": [f"n{other}" for other in NODES],
                "cluster.routing.allocation.disk.threshold_enabled": False,
            }
            (own / "config/opensearch.yml").write_text(json.dumps(settings))
            (own / "config/log4j2.properties").write_text(LOGGING)
        agent = next(installed.glob("agent/opensearch-agent-bootstrap-*.jar"))
        java = [str(prefix / "lib/jvm/bin/java"), *JAVA_OPTIONS]
        java += [] if optimize else [QUICK_COMPILER]
        java += [f"-Dopensearch.path.home={home}", "-cp", f"{installed}/lib/*:{agent}"]
        (folder / "cluster.json").write_text(json.dumps({"ports": http_ports, "java": java}))
        if user := node_user():
            for path in [folder, *folder.rglob("*")]:
                os.chown(path, user["user"], user["group"], follow_symlinks=False)
        return cls(folder)

    @property
    def hosts(self):
        return [f"127.0.0.1:{port}" for port in self.ports]

    def address(self, name, first=0):
        """For `vecfs mount`, with the node `first` at the head of the list."""
        return f"opensearch+http://{','.join(self.hosts[first:] + self.hosts[:first])}/{name}"

    @contextlib.contextmanager
    def store(self):
        """The name of a new store, whose indexes are removed afterwards."""
        name = f"t{uuid.uuid4().hex[:12]}"
        try:
            yield name
        finally:
            self.call("DELETE", f"/{name}*")

    def send(self, method, path, body=None, node=None, seconds=90):
        """The status and the parsed reply, from `node` or else from the first that runs."""
        if node is None:
            node = next((other for other in NODES if self.pid(other)), 0)
        connection = http.client.HTTPConnection("127.0.0.1", self.ports[node], seconds)
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        with contextlib.closing(connection):
            connection.request(method, path, body, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            return reply.status, json.loads(reply.read() or "null")

    def call(self, method, path, body=None, node=None):
        """The reply to a request that must succeed."""
        status, reply = self.send(method, path, body, node)
        assert status in (200, 201), (status, reply)
        return reply

    def pid(self, node):
        """None unless the node runs."""
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            pid = int((self.folder / f"n{node}/pid").read_text())
            if os.fsencode(self.folder / f"n{node}") in Path(f"/proc/{pid}/cmdline").read_bytes():
                return pid
        return None

    def launch(self, node):
        """Starts a node unless it runs, and does not wait for it."""
        if self.pid(node):
            return
        own = self.folder / f"n{node}"
        command = [*self._java, f"-Dopensearch.path.conf={own}/config"]
        command += [f"-Djava.io.tmpdir={own}/tmp", "org.opensearch.bootstrap.OpenSearch"]
        # Through a shell that leaves at once, so that the node is no child of a test.
        with open(own / "log", "ab") as log:
            subprocess.run(
                ["sh", "-c", '"$@" & echo $! >pid', "sh", *command],
                cwd=own,
                env={"LANG": "C.UTF-8"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                check=True,
                **node_user(),
            )

    def signal(self, node, number):
        os.kill(self.pid(node), number)

    def kill(self, node):
        """kill -9, if it runs."""
        if self.pid(node):
            self.signal(node, signal.SIGKILL)
        while self.pid(node):
            time.sleep(0.02)

    def start(self):
        """Starts the nodes that do not run, and waits until every shard has all its copies."""
        for node in NODES:
            self.launch(node)
        deadline = time.monotonic() + START_SECONDS
        for node in NODES:
            while not self._is_healthy(node):
                log = (self.folder / f"n{node}/log").read_text(errors="replace")
                assert self.pid(node), f"node {node} has ended:\n{log[-4000:]}"
                assert time.monotonic() < deadline, f"node {node} is not ready:\n{log[-4000:]}"
                time.sleep(0.25)

    def _is_healthy(self, node):
        path = f"/_cluster/health?wait_for_nodes={len(NODES)}&wait_for_status=green&timeout=2s"
        try:
            return self.send("GET", path, node=node)[0] == 200
        except (OSError, http.client.HTTPException):
            return False

    @contextlib.contextmanager
    def _locked(self, how):
        # The turnstile keeps a stream of sharers from starving one who waits to be alone.
        with open(self.folder / "turnstile", "a") as gate, open(self.folder / "lock", "a") as lock:
            fcntl.flock(gate, fcntl.LOCK_EX)
            fcntl.flock(lock, how)
            fcntl.flock(gate, fcntl.LOCK_UN)
            yield self

    def shared(self):
        """For `with`: nobody kills a node meanwhile. Do not nest it."""
        return self._locked(fcntl.LOCK_SH)

    @contextlib.contextmanager
    def alone(self):
        """For `with`: waits for all who share the cluster, and makes it whole again afterwards."""
        with self._locked(fcntl.LOCK_EX):
            try:
                yield self
            finally:
                for node in filter(self.pid, NODES):
                    self.signal(node, signal.SIGCONT)
                self.start()


@contextlib.contextmanager
def running_cluster(optimize=False):
    """The cluster that the environment names, or else a new one for the length of the block."""
    if folder := os.environ.get(VARIABLE):
        yield Cluster(folder)
        return
    with tempfile.TemporaryDirectory(prefix="vecfs-cluster-") as folder:
        cluster = Cluster.create(Path(folder), optimize)
        try:
            cluster.start()
            yield cluster
        finally:
            for node in NODES:
                cluster.kill(node)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with running_cluster() as running:
        status = subprocess.call(sys.argv[1:], env={**os.environ, VARIABLE: str(running.folder)})
    sys.exit(status)
