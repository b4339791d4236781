"""Leases, capacity, expiry and migrations, on the database itself."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from models_store.jobs import actions, leases
from models_store.jobs.leases import Fault, Outcome
from models_store.settings import Settings
from models_store.store import Store
from models_store.tables import Base, Job, Worker
from polyrdm.errors import InputError
from tests.service.harness import refusal
from worker.transport import Mailbox


def worker(name="a", node="node", memory_bytes=100):
    return Worker(id=name, node=node, queue="heavy", memory_bytes=memory_bytes)


def commit(store, action, *arguments):
    with store.write() as change:
        return action(change, *arguments)


def queued(store, kind="prediction", memory_bytes=0):
    job = Job(kind=kind, label="", spec={}, queue="heavy", memory_bytes=memory_bytes, disk_bytes=0)
    return commit(store, actions.submit, job, [], None, "").id


def outcome(store, claimed):
    (draft := store.files.scratch / "draft").write_text(claimed.lease)
    return Outcome({"by": claimed.worker}, store.files.keep(draft, claimed.lease))


def test_the_migrations_build_the_tables_that_the_code_declares(idle_api):
    store = idle_api().store
    store.create()
    with store.read() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []


def test_of_many_claims_one_wins(idle_api):
    store = idle_api().store
    job_id = queued(store)
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda name: commit(store, leases.claim, job_id, worker(name)), "abcdefgh"))
    assert sum(claim is not None for claim in claims) == 1


def test_only_the_holder_of_the_lease_can_store_a_result(idle_api):
    api = idle_api(lease_seconds=0.01)
    store, job_id = api.store, queued(api.store)
    late = commit(store, leases.claim, job_id, worker("late"))
    time.sleep(0.05)
    commit(store, leases.expire)
    current = commit(store, leases.claim, job_id, worker("current"))
    assert not commit(store, leases.finish, late, outcome(store, late))
    made = outcome(store, current)
    assert commit(store, leases.finish, current, made) and commit(store, leases.finish, current, made)
    job = api.get(f"/v1/jobs/{job_id}").json()
    assert (job["result"], len(job["attempts"])) == ({"by": "current"}, 2)
    assert [path.stem for path in store.files.stored.iterdir()] == [current.lease]


def test_faults_count_towards_the_cap_but_a_stopped_worker_does_not(idle_api):
    api = idle_api(max_attempts=2)
    store, job_id = api.store, queued(api.store)
    for _ in range(3):
        commit(store, leases.claim, job_id, worker())
        commit(store, leases.sign_off, worker())
    for status in ("queued", "failed"):
        commit(store, leases.finish, commit(store, leases.claim, job_id, worker()), Fault("it broke"))
        assert api.get(f"/v1/jobs/{job_id}").json()["status"] == status


def test_the_workers_of_a_node_share_its_memory(idle_api):
    api = idle_api()
    store = api.store
    first, second, huge = (queued(store, memory_bytes=size) for size in (60, 60, 2000))
    for member in (worker("a"), worker("b"), worker("small", "small node", 10)):
        commit(store, leases.sign_on, member)
    assert commit(store, leases.claim, first, worker("small", "small node", 10)) is None
    assert commit(store, leases.claim, first, worker("a"))
    with pytest.raises(leases.NoRoom):
        commit(store, leases.claim, second, worker("b"))
    assert commit(store, leases.claim, second, worker("c", "another node"))
    assert commit(store, leases.claim, huge, worker("b")) is None
    assert "needs about 2.0 KB" in api.get(f"/v1/jobs/{huge}").json()["error"]["detail"]


def test_prediction_files_expire_and_references_do_not(idle_api):
    api = idle_api(prediction_days=1e-9)
    store, claims = api.store, {}
    for kind in ("prediction", "reference"):
        claims[kind] = commit(store, leases.claim, queued(store, kind), worker())
        commit(store, leases.finish, claims[kind], outcome(store, claims[kind]))
    time.sleep(0.01)
    commit(store, actions.expire_files)
    assert [path.stem for path in store.files.stored.iterdir()] == [claims["reference"].lease]
    assert "expired" in refusal(api.get(f"/v1/jobs/{claims['prediction'].id}/rdm1"), 410)


def test_a_worker_refuses_a_folder_that_is_not_the_services(idle_api, tmp_path):
    api = idle_api()
    api.store.check_shared()
    url = api.store.database.url.render_as_string(hide_password=False)
    stranger = Store(Settings(data_dir=tmp_path / "elsewhere", database_url=url))
    stranger.files.create()
    with pytest.raises(InputError, match="does not belong"):
        stranger.check_shared()
    stranger.database.close()


def test_competing_consumers_get_each_message_whole_and_once(tmp_path):
    mailbox, messages = Mailbox(tmp_path), [f"message {number}" for number in range(1000)]

    def consume():
        taken = []
        while (message := mailbox.take()) != "stop":
            taken += [message] if message else []
        return taken

    with ThreadPoolExecutor(2) as pool:
        consumers = [pool.submit(consume) for _ in range(2)]
        for message in (*messages, "stop", "stop"):
            mailbox.put(message)
    assert sorted(message for consumer in consumers for message in consumer.result()) == sorted(messages)
