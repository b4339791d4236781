"""Workers on other hosts, each host a network namespace."""

import os
import subprocess
from contextlib import ExitStack, closing

import pytest

from tests.service.faults import HeldDataset
from tests.service.harness import Command, Service, succeeded
from tests.service.samples import ladder
from tests.service.servers import Servers, until

pytestmark = pytest.mark.slow

PREFIX = f"prdm{os.getpid()}"
SUBNET = f"198.18.{os.getpid() % 256}"  # From the range set aside for tests of networks.


def ip(line):
    subprocess.run(["ip", *line.split()], check=True)


@pytest.fixture
def hosts(servers):
    """Two namespaces, each joined to a bridge by a cable of the same name."""
    if servers is None or os.geteuid() != 0:
        pytest.skip("other hosts need PostgreSQL and Redis, and namespaces need root")
    names = [f"{PREFIX}a", f"{PREFIX}b"]
    with ExitStack() as stack:
        ip(f"link add {PREFIX} up type bridge")
        stack.callback(ip, f"link del {PREFIX}")
        ip(f"address add {SUBNET}.1/24 dev {PREFIX}")
        for number, name in enumerate(names, start=2):
            ip(f"netns add {name}")
            stack.callback(ip, f"netns del {name}")
            ip(f"link add {name} up master {PREFIX} type veth peer name eth0 netns {name}")
            ip(f"-n {name} address add {SUBNET}.{number}/24 dev eth0")
            ip(f"-n {name} link set eth0 up")
        yield names


def test_a_host_is_cut_off_in_mid_job_and_joins_again(hosts, idle_api, tmp_path):
    with ExitStack() as stack:
        api = idle_api(lease_seconds=8, **stack.enter_context(Servers(f"{SUBNET}.1", fsync=False)).settings())
        job = stack.enter_context(closing(HeldDataset(api)))
        service = stack.enter_context(Service(tmp_path, ["--queues", "none"], **api.settings))

        def join(host):
            arguments = ["worker", "--queues", "reference", "--threads", 1, "--memory", "4GB"]
            command = Command(arguments, api.settings, service.log, prefix=["ip", "netns", "exec", host])
            stack.callback(command.stop)
            return command

        first = join(hosts[0])
        job.reach(service)
        ip(f"link set {hosts[0]} nomaster")
        job.release()
        second = join(hosts[1])
        succeeded(service.wait(job.id))
        lost, *_, redone = job.rows()[3]["attempts"]
        assert f"pid{first.process.pid}" in lost["worker"] and "lease ran out" in lost["error"]
        assert f"pid{second.process.pid}" in redone["worker"]

        second.stop()
        ip(f"link set {hosts[0]} master {PREFIX}")
        until(lambda: "lease lost" in service.log.read_text())
        job.check()
        assert service.run("/v1/references", **ladder(2))["worker"] == lost["worker"]
