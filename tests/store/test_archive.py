"""An archive gives back what was put in, or says which file is at fault."""

import gzip
import random
import re

import pytest
from msgspec.structs import replace

from crawlfleet_store.archive.exchange import DownloadError, Exchange
from crawlfleet_store.archive.lookup import Lookup
from crawlfleet_store.archive.reader import Archive, NoArchive
from crawlfleet_store.errors import Damaged
from crawlfleet_store.store import open_store
from kit.archives import made_archive

HOST, HTML = [(b"Host", b"a.test")], [(b"Content-Type", b"text/html; charset=utf-8")]


def exchange(path, **fields):
    return Exchange(url=f"http://a.test{path}", request_headers=HOST, **fields)


EXCHANGES = [
    exchange("/", status=503, headers=[(b"X-Empty", b""), (b"X-Two", b"1"), (b"X-Two", b"\xff: 2")]),
    exchange(
        "/form?a=1", method="POST", request_body=b"a\r\n\r\nb", status=200, body=b"\r\n\r\nWARC/1.1\r\n"
    ),
    exchange("/gone", error=DownloadError("builtins.TimeoutError", "zu spät\r\n")),
    exchange("/large", status=200, body=random.Random(1).randbytes(5000), ip_address="::1", protocol="h2"),
    exchange("/gz", status=200, headers=[*HTML, (b"Content-Encoding", b"gzip")], body=gzip.compress(b"hi")),
    exchange("/", status=200, headers=HTML, response_url="http://a.test/é", encoding="utf-8", flags=["x"]),
    exchange("/odd", status=999),
]


@pytest.fixture(params=["folder", "bucket"])
def store(request, tmp_path):
    if request.param == "folder":
        return open_store(str(tmp_path / "store"), create=True)
    s3 = request.getfixturevalue("shared_s3")
    return open_store(s3.new_url(), s3.variables)


def test_every_exchange_is_found_as_it_was_and_in_order(store, tmp_path):
    archive = made_archive(store, EXCHANGES)
    captures = list(archive.captures())
    Lookup.build(archive, tmp_path / "look?up")
    lookup = Lookup(tmp_path / "look?up")

    assert [archive.read(one) for one in captures] == EXCHANGES
    assert list(archive.records()) == [(one, archive.data(one)) for one in captures]
    assert (archive.count, archive.shortfall) == (7, None)
    twice = [captures[0], captures[5]]
    assert lookup.by_fingerprint(captures[0].fingerprint) == twice
    assert lookup.by_url("http://a.test/#top") == archive.with_url("http://a.test/#top") == twice
    assert lookup.by_url("http://a.test/g") == archive.with_url("http://a.test/g") == []


def test_a_cut_damaged_or_missing_file_is_named(store):
    archive = made_archive(store, EXCHANGES)
    paths = [path for path in store.objects.paths("test/1") if path.endswith((".gz", ".zst"))]
    assert len(paths) == 7

    for path in paths:
        whole = store.objects.get(path).data
        flipped = whole[:5] + bytes([whole[5] ^ 1]) + whole[6:]  # gzip itself does not check this byte.
        for damaged in (whole[:-1], whole[:10], b"", flipped, None):
            store.objects.delete([path]) if damaged is None else store.objects.put(path, damaged)
            for read in (archive.records(), map(archive.read, archive.captures())):
                with pytest.raises(Damaged, match=re.escape(f"{store.url}/{path} is")):
                    list(read)
        store.objects.put(path, whole)


def test_an_archive_holds_the_runs_that_it_continues_and_may_refer_to_others(tmp_path):
    store = open_store(str(tmp_path))
    earlier = made_archive(store, EXCHANGES).with_url("http://a.test/gz")[0]
    revisit = replace(EXCHANGES[4], status=304, body=b"", refers_to=earlier)
    archive = made_archive(store, [revisit], run=2, continues=1)

    *earlier, revisited = map(archive.read, archive.captures())
    assert earlier == EXCHANGES
    assert (revisited.status, revisited.body) == (200, archive.read(revisit.refers_to).body)
    assert archive.read(list(archive.captures())[-1].refers_to) == EXCHANGES[4]

    store.delete("test", 1)
    assert not list(tmp_path.glob("test/1/**/*.*z*"))
    assert Archive.open(store, "test", 2).shortfall == "run 1, which it continues, has been deleted"
    with pytest.raises(NoArchive, match="has no run 1 of test"):
        Archive.open(store, "test", 1)
