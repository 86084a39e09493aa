"""Under a steady load, memory, descriptors and disk level off. With --full it takes 20 minutes."""

import statistics
import time

import pytest

from harness.usage import anonymous_bytes, count_unpooled, disk_bytes

from .crowd import Crowd

pytestmark = pytest.mark.slow

MIB = 1 << 20
PARTS = 4
# What each may rise by, beyond a tenth, from the second part of the run to the last.
SLACK = {"memory": 8 * MIB, "descriptors": 4, "disk": 4 * MIB}
# A run of seconds ends while the pools of threads and connections are still filling.
WARMING_UP = {"memory": 32 * MIB}


def test_a_steady_load_levels_off(make_mount, endpoint, tmp_path, seed, size):
    mount = make_mount(endpoint.mount_options(tmp_path))
    crowd = Crowd(mount, seed)
    part_seconds = size(2, 1200 / PARTS)
    parts = []
    for _ in range(PARTS):
        parts.append(sample_while_busy(crowd, part_seconds, pause=size(0, 3)))
        endpoint.requests.clear()
        print(parts[-1])
    for name, slack in size(SLACK | WARMING_UP, SLACK).items():
        assert parts[-1][name] <= 1.1 * parts[1][name] + slack, parts
    crowd.assert_nothing_lost()
    mount.stop()
    mount.check()


def sample_while_busy(crowd, seconds, pause):
    """The lower quartile of each measure, which leaves out what a call holds for a moment."""
    mount = crowd.mount
    end = time.monotonic() + seconds
    samples = []

    def sample(rounds):
        samples.append(
            (anonymous_bytes(mount.pid), count_unpooled(mount.pid), disk_bytes(mount.store))
        )
        return time.monotonic() > end and min(rounds.values()) > 1

    rounds = crowd.run(sample, pause)
    levels = [statistics.quantiles(series)[0] for series in zip(*samples, strict=True)]
    return dict(zip(SLACK, levels, strict=True), rounds=rounds.total())
