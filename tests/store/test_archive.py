"""An archive gives back what was put in, or says which file is at fault."""

import gzip
import random
import re
from base64 import b32encode
from hashlib import sha1
from zipfile import ZipFile

import pytest
from msgspec.structs import replace

from crawlfleet_store.archive import records
from crawlfleet_store.archive.exchange import DownloadError, Exchange
from crawlfleet_store.archive.export import write_wacz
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


@pytest.mark.parametrize(
    ("flag", "causes"),
    [("dataloss", [b"disconnect"]), ("download_stopped", [b"unspecified"]), ("partial", [])],
)
def test_a_body_that_was_cut_short_is_marked_for_other_programs(flag, causes):
    _, data = records.encode(exchange("/", status=200, body=b"ha", flags=[flag]), fingerprint="", run=1)

    assert re.findall(rb"WARC-Truncated: (\w+)", gzip.decompress(data)) == causes


def test_a_viewer_finds_each_capture_under_the_key_that_it_makes(tmp_path):
    """The keys are those of the library `surt`, which pywb uses."""
    keys = {
        ("GET", "https://www2.A.test.:443/x/"): "test,a)/x",
        ("GET", "http://a.test/?a1=2&a-b=3&a=1"): "test,a)/?a=1&a-b=3&a1=2",
        ("HEAD", "http://a.test/x"): "test,a)/x?__wb_method=head",
        ("POST", "http://a.test/x?z=1"): "test,a)/x?__wb_method=post&z=1",
    }
    exchanges = [Exchange(method=method, url=url, status=200) for method, url in keys]
    with (tmp_path / "a.wacz").open("wb") as file:
        write_wacz(made_archive(open_store(str(tmp_path)), exchanges), file, lambda *_: None)

    lines = ZipFile(tmp_path / "a.wacz").read("indexes/index.cdx").decode().splitlines()
    assert [line.split()[0] for line in lines] == sorted(keys.values())


@pytest.mark.parametrize("size", [0, 600, 5000, 200_000])
@pytest.mark.parametrize("media", [b"text/html", b"image/png"])
def test_records_of_any_size_are_plain_gzip_with_the_usual_digest(size, media):
    body = random.Random(size).randbytes(size // 2).hex().encode()
    sent = exchange("/ä b%20\t?x#y", status=200, headers=[(b"Content-Type", media)], body=body)
    capture, data = records.encode(sent, fingerprint="", run=1)
    assert b"\r\n\r\n%b\r\n\r\nWARC/1.1\r\n" % body in gzip.decompress(data)
    assert capture.digest == f"sha1:{b32encode(sha1(body).digest()).decode()}"
    assert capture.url == "http://a.test/%C3%A4%20b%20%09?x"
