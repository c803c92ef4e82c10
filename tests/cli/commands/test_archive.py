"""`crawlfleet archive`, and the same from Python. Other programs judge the files."""

import gzip
import json
import os
from zipfile import ZipFile

import pytest

import crawlfleet as client
from crawlfleet_store.archive.exchange import DownloadError, Exchange
from crawlfleet_store.store import open_store
from kit.archives import check_with_others, made_archive

HTML = [(b"Content-Type", b"text/html")]
EXCHANGES = [
    Exchange(url="https://www.shop.test/b/?z=1&a=2", status=503),
    Exchange(
        url="https://www.shop.test/b/?z=1&a=2",
        status=200,
        headers=[*HTML, (b"Content-Encoding", b"gzip")],
        body=gzip.compress(b"B"),
    ),
    Exchange(url="https://www.shop.test/b/?z=1&a=2", method="POST", request_body=b"a=1", status=204),
    Exchange(url="http://a.shop.test:81/", status=200, headers=HTML, body=b"A" * 5000),
    Exchange(url="http://shop.test/gone", error=DownloadError("builtins.TimeoutError", "too late")),
]


@pytest.fixture
def store(tmp_path):
    made_archive(store := open_store(str(tmp_path / "store"), create=True), EXCHANGES)
    return store


def test_fastwarc_and_wacz_accept_the_files(crawlfleet, store, tmp_path):
    made_archive(store, [], run=2)
    for name, run in (("a.warc.gz", 1), ("a.wacz", 1), ("empty.wacz", 2)):
        result = crawlfleet("archive", "test", "--run", run, "-o", name, "--store", store.url)
        assert result == (0, "", f"Wrote {5 if run == 1 else 0} captures to {name}\n")

    found = check_with_others(tmp_path / "a.warc.gz", tmp_path / "a.wacz", tmp_path / "empty.wacz")

    assert found["types"] == ["warcinfo", *["response", "request"] * 4, "metadata", "request"]
    package = ZipFile(tmp_path / "a.wacz")
    lines = [line.split(" ", 2) for line in package.read("indexes/index.cdx").decode().splitlines()]
    places = [(key, *map(json.loads(rest).get, ("offset", "length", "status"))) for key, _, rest in lines]
    assert lines == sorted(lines)
    without_methods = [(key.replace("__wb_method=post&", ""), *rest) for key, *rest in places]
    assert sorted(without_methods) == sorted(map(tuple, found["index"]))
    pages = [json.loads(line) for line in package.read("pages/pages.jsonl").splitlines()[1:]]
    assert [page["url"] for page in pages] == [EXCHANGES[1].url, EXCHANGES[3].url]


@pytest.mark.parametrize("name", ["a.warc.gz", "a.wacz"])
def test_a_cut_file_is_named_and_nothing_is_saved(crawlfleet, store, tmp_path, name):
    (tmp_path / name).write_text("of last week")
    os.truncate(cut := next(tmp_path.glob("store/test/1/responses/*.gz")), 100)

    result = crawlfleet("archive", "test", "-o", name, "--store", store.url)

    assert (result.code, f"error: {cut} is cut short" in result.err) == (2, True)
    assert [file.read_text() for file in tmp_path.glob("a.*")] == ["of last week"]


def test_what_cannot_be_saved_is_refused_with_its_cause(crawlfleet, on_run, store, tmp_path):
    def error(*arguments):
        return crawlfleet("archive", "test", "--store", store.url, *arguments).err

    assert "the name must end in .warc.gz or .wacz" in error("-o", "a.zip")
    assert "no/a.wacz cannot be written: No such file" in error("-o", "no/a.wacz")
    assert "has no store, and so no archive" in on_run("archive", "-o", "a.wacz").err
    manifest = json.loads((file := tmp_path / "store/test/1/manifest.json").read_text())
    file.write_text(json.dumps(manifest | {"archive": None}))
    assert "run 1 of test has no archive. Set FLEET_ARCHIVE" in error("-o", "a.wacz")
    file.write_text(json.dumps(manifest | {"seal": None}))
    assert "incomplete: run 1 has not ended. To save what it has, give --partial" in error("-o", "a.wacz")
    assert not list(tmp_path.glob("a.*"))
    assert "Wrote 5 captures to a.wacz\nThe archive is incomplete" in error("-o", "a.wacz", "--partial")


def test_deleting_a_run_and_pruning_remove_its_archive(crawlfleet, store, tmp_path):
    for run in (2, 3):
        made_archive(store, EXCHANGES, run=run)

    assert crawlfleet("runs", "test", "--delete", 2, "--store", store.url).code == 0
    store.prune("test", 1)

    assert {path.split("/")[1] for path in store.objects.paths("test") if path.endswith("z")} == {"3"}


def test_python_reads_one_response_and_saves_them_all(store, tmp_path):
    with client.connect(store=store.url) as fleet:
        run = fleet.crawl("test").run(1)
        page = run.response("https://www.shop.test/b/?z=1&a=2#top")
        run.save_archive(str(tmp_path / "a.warc.gz"))

        assert (page.status, page.headers, page.body) == (200, [("Content-Type", "text/html")], b"B")
        assert gzip.decompress((tmp_path / "a.warc.gz").read_bytes()).count(b"WARC/1.1\r\n") == 11
        with pytest.raises(client.NotFound, match="TimeoutError: too late"):
            run.response("http://shop.test/gone")
        with pytest.raises(client.NotFound, match=r"has no http://shop\.test/$|has no http://shop\.test/\."):
            run.response("http://shop.test/")
