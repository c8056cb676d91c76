"""Real Ray nodes on the loopback interface, which contact no other host."""

import tempfile
from contextlib import contextmanager, suppress

import psutil
import pytest

SETTINGS = {
    # Or Ray moves to the machine's outer address, which it finds by a route to a public server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
# Ray asks a cloud's metadata server about any TPU that it is left to find.
NODE = {"resources": {"TPU": 0}, "node_ip_address": "127.0.0.1", "include_log_monitor": False}
# So that a dead node is noticed sooner.
NOTICING = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}


@contextmanager
def loopback_cluster():
    """With no nodes yet. Ray must not have been imported, since it reads its settings then."""
    # A short path, since Ray keeps sockets there.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, pytest.MonkeyPatch.context() as patch:
        for key, value in (SETTINGS | {"RAY_TMPDIR": folder}).items():
            patch.setenv(key, value)
        patch.syspath_prepend(folder)  # So that what Ray adds to the path is undone.
        from ray._private import node, ray_constants
        from ray.cluster_utils import Cluster

        assert not ray_constants.ENABLE_RAY_CLUSTER
        # Even with no dashboard and no statistics, that server asks which cloud it is in.
        patch.setattr(node.Node, "start_api_server", lambda *_, **__: None)
        cluster = Cluster(shutdown_at_exit=False, enable_token_auth=False)
        try:
            yield cluster
        finally:
            for each in cluster.list_all_nodes()[::-1]:
                pull_the_plug(cluster, each)
            cluster.shutdown()


def add_node(cluster, name, **resources):
    """Its processes find its name in $NODE."""
    head = {} if cluster.head_node else {"no_monitor": True, "_system_config": NOTICING}
    return cluster.add_node(env_vars={"NODE": name}, **NODE | head | resources)


def pull_the_plug(cluster, node):
    """Kill all that runs on a node, with no warning."""
    raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
    for process in raylet, *raylet.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    cluster.remove_node(node, allow_graceful=False)
