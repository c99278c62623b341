"""The journal in PostgreSQL, which several machines share."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import suchlike
from suchlike.data.journal import Entry, now, open_journal
from tests.databases import servers
from tests.server.conftest import running, until

pytestmark = pytest.mark.servers


def test_a_reader_misses_no_event_of_writers_that_race(postgres):
    def write(name):
        with open_journal(postgres, create=True) as journal:
            batches = (
                [Entry(id, name, "A", None, now(), None) for id in (str(n), None)]
                for n in range(100)
            )
            return sum(journal.append([batch])[0] for batch in batches)

    read = []
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write, name) for name in "abcd"]
        with open_journal(postgres, create=True) as journal:
            for is_last in iter(lambda: all(writer.done() for writer in writers), None):
                for page in journal.events(read[-1].serial if read else 0):
                    read += page
                if is_last:
                    break
    assert len(read) == sum(writer.result() for writer in writers) == 100 + 400


def test_two_servers_share_events_and_outlast_a_lost_database(postgres, model, tmp_path, command):
    model.save(path := tmp_path / "m")
    line = "serve", path, "--journal", postgres
    with running(tmp_path, *line) as first, running(tmp_path, *line) as second:

        def send(user):
            event = {"user": user, "item": "A", "id": user, "type": "purchase"}
            events = [event | {"request": answer["request"]}]
            return first.trusted.post("/v1/events", json={"events": events}).status_code

        def is_known(user):
            reply = second.trusted.get("/v1/recommend", params={"user": user})
            return "fallback" not in reply.json()["results"][0]

        answer = first.anyone.get("/v1/similar?item=B&visitor=100%25%3F%00").json()
        assert send("it's 100%?") == 200 and until(lambda: is_known("it's 100%?"))
        until(lambda: "similar" in second.trusted.get("/v1/results").text)
        servers.sql(postgres, "ALTER TABLE suchlike_journal RENAME TO hidden")
        servers.sql(
            postgres,
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()",
        )
        assert send("later") == 503 and is_known("it's 100%?")
        servers.sql(postgres, "ALTER TABLE hidden RENAME TO suchlike_journal")
        assert until(lambda: send("later") == 200) and until(lambda: is_known("later"))
    assert "Traceback" not in first.log.read_text()

    for _ in range(2):
        updated = suchlike.update(path, journal=postgres, remove_users=["later"])
    assert len(updated.events()) == len(model.events()) + 1
    with open_journal(postgres) as journal:
        assert journal.users() == {"it's 100%?", "100%?\0"}
    assert "1 event and" in command("results", postgres).out
