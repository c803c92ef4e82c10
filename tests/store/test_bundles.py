import threading
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from datetime import timedelta
from hashlib import sha256

import msgspec
import pytest

from crawlfleet_store.bundles import Bundle, Part
from crawlfleet_store.errors import Conflict, Damaged, Unsuitable
from crawlfleet_store.store import Store, open_store
from kit.waiting import wait_until


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    if request.param == "folder":
        return open_store(str(tmp_path))
    server = request.getfixturevalue("shared_s3")
    return open_store(server.new_url(), server.variables)


def put(store, *contents):
    parts = {Part(sha256=sha256(data).hexdigest(), bytes=len(data)): data for data in contents}
    bundle = Bundle(code=tuple(parts))
    store.bundles.put(bundle, {part.sha256: lambda data=data: data for part, data in parts.items()})
    return bundle.hash


def contents(store, name):
    return [store.bundles.content(part) for part in store.bundles.get(name).parts]


def test_a_sweep_spares_the_named_bundles_and_the_recent_ones(store):
    old, new = put(store, b"data", b"old"), put(store, b"data", b"new")

    assert store.bundles.sweep([new]) == 0
    assert store.bundles.sweep([new], grace=timedelta(0)) == 2

    assert contents(store, new) == [b"data", b"new"]
    assert (len(store.objects.paths("_code")), store.crawls()) == (3, [])
    with pytest.raises(Damaged, match=f"{old}.json is missing"):
        store.bundles.get(old)


def test_a_deploy_is_whole_though_a_sweep_had_chosen_its_parts(store):
    name, sweeper = put(store, b"data"), Store(copy(store.objects))
    has_chosen, may_delete, delete = threading.Event(), threading.Event(), sweeper.objects.delete
    sweeper.objects.delete = lambda paths: (has_chosen.set(), may_delete.wait(), delete(paths))
    looks, write_times = [], store.objects.write_times
    store.objects.write_times = lambda prefix: (looks.append(prefix), write_times(prefix))[1]

    with ThreadPoolExecutor() as pool:
        sweep = pool.submit(sweeper.bundles.sweep, [], timedelta(0))
        has_chosen.wait()
        deploy = pool.submit(put, store, b"data")
        wait_until(lambda: deploy.done() or len(looks) > 2)
        may_delete.set()

    assert (sweep.result(), deploy.result()) == (2, name)
    assert contents(store, name) == [b"data"]


def test_what_is_not_what_its_name_says_is_refused(tmp_path):
    store = open_store(str(tmp_path))
    with pytest.raises(Conflict, match="a file changed"):
        store.bundles.put(Bundle(code=(Part(sha256="0" * 64, bytes=1),)), {"0" * 64: lambda: b"a"})
    store.bundles.put(later := Bundle(format=2, code=()), {})
    with pytest.raises(Unsuitable, match="format 2, which needs a later crawlfleet"):
        store.bundles.get(later.hash)
    store.objects.put(f"_code/bundles/{later.hash}.json", Bundle(code=()).document)
    with pytest.raises(Damaged, match="its SHA-256 is not its name"):
        store.bundles.get(later.hash)


@pytest.mark.parametrize("spiders", [b"", b',"spiders":["books"]'])
def test_a_bundle_that_is_read_and_put_again_keeps_its_document(spiders):
    document = b'{"format":1,"code":[],"libraries":null%s}\n' % spiders

    assert msgspec.json.decode(document, type=Bundle).document == document
