"""Everything at once. tests/stress/run runs this under ThreadSanitizer."""

import errno
import signal

import pytest

from harness.vectors import (
    embedding_like,
    load_vectors,
    named,
    not_finding_themselves,
    wait_for_index,
)

from .crowd import GONE, Crowd, allowing

pytestmark = pytest.mark.slow


@pytest.mark.deadline(600)
@pytest.mark.parametrize("memory", ["1G", "1K"])
def test_every_user_gets_on_and_nothing_is_lost(make_mount, endpoint, tmp_path, seed, size, memory):
    mount = make_mount(f"{endpoint.mount_options(tmp_path)},memory={memory}")
    crowd = Crowd(mount, seed)
    print(crowd.run(lambda rounds: min(rounds.values()) >= size(2, 15)))
    crowd.assert_nothing_lost()
    mount.stop()
    mount.start()
    crowd.assert_nothing_lost()
    mount.stop()
    mount.check()


def test_threads_link_in_bulk_beside_searches_and_deletes(make_mount, rng):
    collection = make_mount(env={"VECFS_THREADS": "4"}).collection(
        hnsw={"max_neighbors": 6, "ef_construction": 16}
    )
    vectors = named(embedding_like(rng, 4600, 96))
    load_vectors(collection, vectors)
    # With new settings all the vectors wait at once, which is enough for a round.
    collection.configure(hnsw={"code_bits": 4})
    for id in list(vectors)[:200]:
        assert collection.ids(embedding=vectors[id], k=1) == [id]
        collection.delete(id)
        if collection.stats()["index_state"] == "ready":
            break
    assert wait_for_index(collection)["index_code_bits"] == 4
    assert not_finding_themselves(collection, dict(list(vectors.items())[-100:])) == []


def test_a_busy_daemon_stops_when_told(make_mount, endpoint, tmp_path, seed):
    mount = make_mount(endpoint.mount_options(tmp_path))
    crowd = Crowd(mount, seed)

    def stop_once_busy(rounds):
        if min(rounds.values()) > 0:
            mount.stop(signal.SIGTERM)
            return True
        return False

    with allowing(*GONE, errno.EINTR, errno.ENOTCONN, errno.ECONNABORTED):
        crowd.run(stop_once_busy)
    assert mount.daemon is None
    mount.check()
