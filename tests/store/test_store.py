"""A folder and a bucket behave alike, and say what is wrong with them."""

import re
import resource
from datetime import UTC, datetime

import pytest
from aiohttp import web

from crawlfleet_store.errors import Conflict, Damaged, Unavailable, Unsuitable
from crawlfleet_store.manifest import Manifest
from crawlfleet_store.store import open_store
from kit.redis_server import free_port


@pytest.fixture(params=["folder", "bucket"])
def store(request, tmp_path):
    if request.param == "folder":
        return open_store(str(tmp_path / "new" / "my störe"), create=True)
    s3 = request.getfixturevalue("shared_s3")
    return open_store(s3.new_url(), s3.variables)


def test_only_the_holder_of_the_latest_version_can_write(store):
    store.check()
    objects = store.objects
    assert objects.paths("_probes") == []

    first = objects.swap("a/b", b"1", None)
    objects.swap("a/b", b"2", first)
    for version in (None, first):
        with pytest.raises(Conflict):
            objects.swap("a/b", b"3", version)
    assert objects.get("a/b").data == b"2"
    objects.delete(["a/b", "a/never"])
    with pytest.raises(Conflict):
        objects.swap("a/b", b"4", first)


def begin(dataset):
    manifest = Manifest(crawl=dataset.crawl, run=dataset.number, origin="", started_at=datetime.now(UTC))
    dataset.publish(manifest, None)
    return dataset


def test_any_name_keeps_its_runs_apart_and_only_the_latest_are_kept(store):
    names = ["shop", "shop-2", "..", "_code", "a/b", "a%2Fb", "a=2Fb", "bücher & 本"]
    for name in names:
        for number in (9, 10, 11):
            begin(store.dataset(name, number))
        store.objects.put(f"{store.dataset(name, 12).folder}/items/of-a-damaged-run", b"")

    assert store.crawls() == sorted(names)
    assert [store.prune(name, 2) for name in names] == [[9]] * len(names)
    assert (store.prune("shop", 0), store.objects.paths("shop")) == ([10, 11, 12], ["shop/12/manifest.json"])
    assert store.dataset("a/b", 10).manifest().crawl == "a/b"
    assert store.numbers("shop-2")[-3:] == [10, 11, 12]


def test_a_lost_manifest_is_told_from_a_deletion_and_from_a_first_write(store, monkeypatch):
    lost, cut_short, deleted, latest = (begin(store.dataset("shop", number)) for number in (1, 2, 3, 4))
    for dataset in (lost, cut_short, deleted, latest):
        dataset.add_file("items", "1", "jsonl", b"")
    store.objects.delete(["shop/1/manifest.json"])
    store.delete("shop", 3)  # SeaweedFS still lists its folder.
    store.delete("shop", 4)
    store.objects.put("shop/5/.of-the-first-manifest.draft", b"")

    def go_away(paths):
        raise Unavailable

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(store.objects, "delete", go_away)
        store.delete("shop", 2)

    with pytest.raises(Damaged, match=r"shop/1/manifest\.json is missing"):
        lost.manifest()
    assert [store.dataset("shop", number).manifest() for number in (2, 3, 4, 5)] == [None] * 4
    assert [store.dataset("shop", number).exists() for number in range(1, 6)] == [True] + [False] * 4

    assert begin(cut_short).manifest().run == 2  # As a Redis does that still awaits the run's seal.
    begin(store.dataset("shop", 5))
    assert store.prune("shop", 1) == [1, 2]
    assert {path.split("/")[1] for path in store.objects.paths("shop")} == {"5"}


def test_a_run_can_be_deleted_from_a_folder_that_takes_no_more_bytes(tmp_path):
    store = open_store(str(tmp_path))
    begin(store.dataset("shop", 1)).add_file("items", "1", "jsonl", b"")

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        store.delete("shop", 1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not store.dataset("shop", 1).exists()


@pytest.mark.parametrize("typo", ["s3:/bkt", "s3:bkt", "S3//bkt", "s3;//bkt", "file:/data", "minio:9000/bkt"])
def test_a_mistyped_url_makes_no_folder(typo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Unsuitable, match="s3://BUCKET/PREFIX"):
        open_store(typo, create=True)
    assert not list(tmp_path.iterdir())
    assert open_store(f"./{typo}", create=True).crawls() == []


@pytest.mark.parametrize(
    ("url", "changes", "kind", "words"),
    [
        ("s3://no-such-bucket", {}, Unsuitable, "the bucket does not exist"),
        (None, {"AWS_ACCESS_KEY_ID": "other"}, Unsuitable, "does not know AWS_ACCESS_KEY_ID"),
        (None, {"AWS_SECRET_ACCESS_KEY": "hunter22"}, Unsuitable, "AWS_SECRET_ACCESS_KEY is wrong"),
        (None, {"AWS_SECRET_ACCESS_KEY": ""}, Unsuitable, "no AWS_SECRET_ACCESS_KEY"),
        (None, {"AWS_ENDPOINT_URL": "127.0.0.1:9"}, Unsuitable, "must read http"),
        (None, {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"}, Unavailable, "cannot be reached"),
        ("s3://key:hunter22@feeds", {}, Unsuitable, "must read s3://BUCKET/PREFIX"),
        ("gs://feeds", {}, Unsuitable, "cannot start with gs://"),
        (__file__, {}, Unsuitable, "is not a folder"),
    ],
)
def test_a_wrong_store_is_named_without_its_key(shared_s3, url, changes, kind, words):
    with pytest.raises(kind, match=words) as caught:
        open_store(url or shared_s3.new_url(), shared_s3.variables | changes).check()
    assert "hunter22" not in str(caught.value)


def test_a_stores_own_key_is_not_mixed_with_that_of_the_feeds(shared_s3, monkeypatch):
    closed = f"http://127.0.0.1:{free_port()}"
    theirs = {"AWS_ACCESS_KEY_ID": "feeds", "AWS_SECRET_ACCESS_KEY": "feeds", "AWS_SESSION_TOKEN": "feeds"}
    for name, value in (theirs | {"AWS_ENDPOINT_URL": closed, "AWS_ENDPOINT_URL_S3": closed}).items():
        monkeypatch.setenv(name, value)
    as_pasted = {name: f"{value}\n" for name, value in shared_s3.variables.items()}

    assert open_store(f"{shared_s3.new_url()}/", as_pasted).crawls() == []


def test_a_server_that_refuses_every_one_of_several_racing_writes_is_accepted(shared_s3, serve):
    async def relay(request):
        if re.search(rb"If-None-Match \d", body := await request.read()) and body not in refused:
            refused.add(body)
            return web.Response(status=409, text="<Error><Code>ConditionalRequestConflict</Code></Error>")
        return await shared_s3.relayed(request)

    refused, variables = set(), shared_s3.variables | {"AWS_ENDPOINT_URL": serve(relay).url("")}
    open_store(shared_s3.new_url(), variables).check()

    assert len(refused) == 4


@pytest.mark.parametrize("header", ["If-None-Match", "If-Match"])
def test_a_server_that_ignores_a_condition_is_refused(shared_s3, serve, header):
    """The relay makes a write that was refused again, with no condition."""

    async def relay(request):
        reply = await shared_s3.relayed(request)
        if reply.status == 412 and header in request.headers:
            bucket, _, key = request.path[1:].partition("/")
            written = shared_s3.client.put_object(Bucket=bucket, Key=key, Body=await request.read())
            return web.Response(headers={"ETag": written["ETag"]})
        return reply

    variables = shared_s3.variables | {"AWS_ENDPOINT_URL": serve(relay).url("")}
    with pytest.raises(Unsuitable, match=f"ignores {header} on a write"):
        open_store(shared_s3.new_url(), variables).check()
