"""A PostgreSQL table holds each item once, or one row for each key, whatever fails."""

import re
import select
import signal
import socket
import threading
from contextlib import suppress
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest
from aiohttp import web

from crawlfleet_frontier import failures, waits
from crawlfleet_worker.export.postgres_table import Table, Unusable
from kit.barrier import Barrier
from kit.postgres import PostgresServer
from kit.sites import tree

CODE = """
    import scrapy
    class Test(scrapy.Spider):
        name = "test"
        def parse(self, response):
            page = int(response.url.rpartition("/")[2])
            yield {"sku": page, "price": self.settings.getint("PRICE")}
            yield from response.follow_all(css="a")
"""
GUIDE = Path(__file__).parents[3] / "docs/guides/items.md"


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    server = PostgresServer(tmp_path_factory.mktemp("postgres") / "server")
    yield server
    server.kill()


@pytest.fixture
def crawl(serve, start_fleet, postgres):
    def start(handler, table, settings=None, workers=1, url=postgres.url, code=CODE, **options):
        settings = {"FLEET_POSTGRES_URL": url, "FLEET_POSTGRES_TABLE": table} | (settings or {})
        urls = [serve(handler).url("/0")]
        return start_fleet(workers, code=code, startUrls=urls, settings=settings, **options)

    return start


def skus(postgres, table, where="true"):
    if postgres.query("SELECT to_regclass(%s)", [table]) == [(None,)]:
        return []
    return sorted(sku for (sku,) in postgres.query(f"SELECT item->'sku' FROM {table} WHERE {where}"))


class Relay(ThreadingTCPServer):
    """A way to PostgreSQL. Before it passes a message on, it calls and forgets `traps[mark]` for each mark in
    the transaction so far. If that returns true, the connection is cut in place of the reply.
    """

    daemon_threads = True

    def __init__(self, postgres):
        super().__init__(("127.0.0.1", 0), RelayConnection)
        self.target, self.traps = ("127.0.0.1", postgres.port), {}
        self.url = postgres.url.replace(str(postgres.port), str(self.server_address[1]))
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class RelayConnection(BaseRequestHandler):
    def handle(self):
        client, traps, sent, cuts = self.request, self.server.traps, b"", False
        with suppress(ConnectionError), socket.create_connection(self.server.target) as server:
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                if source is client:
                    sent = data if b"BEGIN" in data else sent + data
                    for mark in [mark for mark in traps if re.search(mark, sent, re.DOTALL)]:
                        cuts = traps.pop(mark)()
                    server.sendall(data)
                elif cuts:
                    return
                else:
                    client.sendall(data)


def test_each_item_has_one_row_through_lost_replies_frozen_leaders_and_kills(crawl, postgres, cleanup):
    barrier, relay = Barrier(tree(120), passes=10), Relay(postgres)
    cleanup(relay.close)
    relay.traps[b"sku.*COMMIT"] = lambda: True
    fleet = crawl(barrier, "faults", workers=2, url=relay.url)
    fleet.wait_until(lambda: "is behind" in fleet.log and fleet.state.workers == 2)
    assert not relay.traps

    def crawl_on():
        before = fleet.state.items
        barrier.passes += 10
        fleet.wait_until(lambda: before < fleet.state.items == len(skus(postgres, "faults")))

    def freeze_leader(mark, stays_on_its_way):
        frozen, woken = fleet.leader, threading.Event()
        cleanup(woken.set)

        def freeze():
            frozen.send_signal(signal.SIGSTOP)
            if stays_on_its_way:
                woken.wait()

        relay.traps[mark] = freeze
        barrier.passes += 10
        fleet.wait_until(lambda: fleet.state.leader not in (None, frozen.name))
        crawl_on()
        crawl_on()
        woken.set()
        frozen.send_signal(signal.SIGCONT)
        fleet.wait_for(workers=2)

    freeze_leader(b"sku", stays_on_its_way=False)  # It holds locks, and rows that it has not committed.
    freeze_leader(b"BEGIN", stays_on_its_way=True)  # Its transaction starts after its successor's.
    crawl_on()

    postgres.kill()
    fleet.leader.kill()
    barrier.open()
    try:
        waiting = "The PostgreSQL table faults could not be written"
        fleet.wait_until(lambda: any(one.startswith(waiting) for one in waits.read(fleet.run).activities))
        assert fleet.state.phase == "closing"
    finally:
        postgres.start()

    assert fleet.finish().state.outcome.succeeded
    assert skus(postgres, "faults") == list(range(120))
    assert any("could not be opened" in one for one in fleet.warnings)
    assert "lacked rows" not in fleet.log  # No woken leader has taken back its successor's.
    assert postgres.password not in fleet.log


def test_a_rollback_of_redis_takes_rows_back_and_a_restored_table_is_filled_again(
    crawl, postgres, start_redis
):
    settings = {"FLEET_ITEM_KEY": "sku", "PRICE": 1}
    crawl(tree(20), "prices", settings).finish()
    of_first_run = "SELECT id, key, item, crawl, run, run_id, number, stored_at FROM prices WHERE run = 1"
    first_run = postgres.query(of_first_run)

    redis, barrier = start_redis(), Barrier(tree(40), passes=4)
    fleet = crawl(barrier, "prices", settings | {"PRICE": 2}, redis_url=redis.url, run=2)
    fleet.wait_until(lambda: len(skus(postgres, "prices", "run = 2")) == 4)
    kept = skus(postgres, "prices", "run = 2")
    redis.client.save()
    postgres.query("CREATE TABLE backup AS TABLE prices; CREATE TABLE backup_cursors AS TABLE prices_cursors")
    barrier.passes = 30
    fleet.wait_until(lambda: len(skus(postgres, "prices", "run = 2")) == 30)
    redis.kill()
    redis.start()

    fleet.wait_until(lambda: skus(postgres, "prices", "run = 2") == kept)
    untouched = [row for row in first_run if row[1]["sku"] not in kept]
    assert sorted(postgres.query(of_first_run)) == sorted(untouched)
    barrier.passes += 20
    fleet.wait_until(lambda: len(skus(postgres, "prices", "run = 2")) >= 10)
    postgres.query(
        "TRUNCATE prices_cursors, prices;"
        "INSERT INTO prices TABLE backup; INSERT INTO prices_cursors TABLE backup_cursors"
    )
    barrier.open()

    assert fleet.finish().state.outcome.succeeded
    assert any("lacked rows" in one for one in fleet.warnings)
    rows = postgres.query("SELECT item, key, crawl, previous->'item'->'price' FROM prices ORDER BY number")
    assert rows == [(one, {"sku": one["sku"]}, "test", 1 if one["sku"] < 20 else None) for one in fleet.items]
    assert len(rows) == 40


def test_the_guides_sql_prepares_a_table_that_crawls_share_and_retry_adds_to(crawl, postgres):
    prepare, query = re.findall(r"```sql\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    postgres.query(f"CREATE USER crawler PASSWORD '{postgres.password}'; {prepare}")
    is_down, pages = True, tree(5)

    async def handler(request):
        return web.Response(status=503) if is_down and request.path == "/4" else await pages(request)

    options = {"url": postgres.url_of("crawler"), "table": "shop.products"}
    settings = {"FLEET_ITEM_KEY": "sku", "RETRY_TIMES": 0}
    keyless = crawl(tree(3), name="other", **options)
    crawl(tree(2), name="shop", settings=settings | {"PRICE": 7}, **options).finish()
    fleet = crawl(handler, name="shop", run=2, settings=settings | {"PRICE": 9}, **options).finish()
    assert skus(postgres, "shop.products", "crawl = 'shop'") == [0, 1, 2, 3]
    is_down = False
    assert failures.retry(fleet.run) == 1
    fleet.add_worker()

    assert fleet.finish().state.outcome.succeeded
    assert keyless.finish().state.outcome.succeeded
    assert skus(postgres, "shop.products", "crawl = 'shop' AND run = 2") == [0, 1, 2, 3, 4]
    assert skus(postgres, "shop.products", "crawl = 'other'") == [0, 1, 2]
    assert sorted(postgres.query(query)) == [("0", 7, 9), ("1", 7, 9)]


def test_odd_values_are_stored_and_a_refused_row_costs_no_other(crawl, postgres):
    code = r"""
        import os, scrapy
        class Test(scrapy.Spider):
            name = "test"
            def parse(self, response):
                deep = []
                for _ in range(500):
                    deep = [deep]
                texts = ["é\0", "half \ud83d", "\\u0000", "\ud83d\ude00", 'NaN "NaN" %s {} \'']
                yield {"sku": 1, "a\0": texts}
                yield {"sku": 2, "a": [float("nan"), float("inf"), -float("inf"), 10**400], "deep": deep}
                yield {"sku": 3, "price": -1}
                yield {"sku": os.urandom(50_000).hex()}
                yield {"sku": {"a": 1, "b": 2}, "is_first": True}
                yield {"sku": {"b": 2, "a": 1}}
                yield {"sku": 4, "price": -1}
                yield from [{"sku": None}, {"sku": None}, {}]
                yield {"sku": 5, "text": "x" * (16 * 2**20 - 1000)}
    """
    name = """Odd"; %s {x} '--"""
    Table(postgres.url, [name], [], 30).close()
    quoted = '"' + name.replace('"', '""') + '"'
    postgres.query(f"ALTER TABLE {quoted} ADD CONSTRAINT has_price CHECK ((item->'price')::int >= 0)")
    fleet = crawl(tree(1), name, {"FLEET_ITEM_KEY": "sku", "FLEET_LEASE_SECONDS": 30}, code=code).finish()

    outcome = fleet.state.outcome
    assert (outcome.succeeded, outcome.reason) == (False, "PostgresFailed")
    assert re.search(r"refused 2 of .* item 3: .*has_price", outcome.message)
    expected = dict(enumerate(fleet.items, 1))
    del expected[3], expected[6], expected[7]
    expected[1] = {"sku": 1, r"a\u0000": [r"é\u0000", r"half \ud83d", r"\u0000", "😀", 'NaN "NaN" %s {} \'']}
    expected[2]["a"] = ["NaN", "Infinity", "-Infinity", 10**400]
    is_same = dict(postgres.query(f"SELECT number, item FROM {quoted}")) == expected  # Too large for a diff.
    assert is_same
    assert postgres.query(f"SELECT number FROM {quoted} WHERE key IS NULL ORDER BY 1") == [(8,), (9,), (10,)]
    assert len(expected[11]["text"]) > 16_000_000


def test_a_server_that_is_read_only_at_the_runs_end_is_waited_for(crawl, postgres):
    postgres.query(f"CREATE USER demoted SUPERUSER PASSWORD '{postgres.password}'")
    fleet = crawl(barrier := Barrier(tree(10), passes=1), "failover", url=postgres.url_of("demoted"))
    fleet.wait_until(lambda: skus(postgres, "failover") == [0])
    postgres.query("ALTER USER demoted SET default_transaction_read_only = on")
    postgres.query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'demoted'")
    barrier.open()
    fleet.wait_until(lambda: fleet.log.count("could not be written") >= 3)
    postgres.query("ALTER USER demoted RESET ALL")

    assert fleet.finish().state.outcome.succeeded
    assert skus(postgres, "failover") == list(range(10))


def test_a_table_that_cannot_be_written_is_named_with_the_cause(postgres):
    Table(postgres.url, ["good"], [], 30).close()
    postgres.query(f"""
        CREATE USER reader PASSWORD '{postgres.password}';
        GRANT SELECT, INSERT, UPDATE ON good, good_cursors TO reader;
        CREATE TABLE own (id int, item jsonb);
        CREATE TABLE no_index (LIKE good);
        CREATE TABLE extra (LIKE good INCLUDING ALL, shop text NOT NULL)
    """)
    for url, name, cause in [
        (postgres.url_of("postgres", database="nowhere"), "good", 'database "nowhere" does not exist'),
        (postgres.url_of("reader"), "good", "permission denied for table good. .* DELETE"),
        (postgres.url_of("reader"), "missing", "permission denied for schema public"),
        (postgres.url, "nowhere.good", 'schema "nowhere" does not exist'),
        (postgres.url, "own", "lacks these columns: id text, key jsonb, crawl text"),
        (postgres.url, "no_index", "id must be the primary key"),
        (postgres.url, "extra", "the column shop .* is NOT NULL"),
    ]:
        with pytest.raises(Unusable, match=cause):
            Table(url, name.split("."), [], 30)


def test_a_worker_with_a_wrong_url_fetches_nothing_and_shows_no_password(crawl, postgres):
    site, wrong = Barrier(tree(1), passes=1), postgres.url_of("postgres", "hunter2")
    causes = {
        f"{wrong}?password=hunter2": 'password authentication failed for user "postgres"',
        wrong.replace("hunter2", "hunter2%zz"): "% as %25",
        wrong.replace("127.0.0.1", "no..host"): "no..host",  # No resolver is asked for such a name.
        f"{postgres.url}?options=-cdefault_transaction_read_only%3Don": "read-only",
    }
    for url, cause in causes.items():
        fleet = crawl(site, None, url=url)
        assert fleet.workers[0].wait(90) == 1
        error = fleet.state.error
        assert (error.reason, site.passed) == ("InvalidSettings", 0)
        assert cause in error.message
        assert "hunter2" not in fleet.log + error.message
