"""Archives that a test makes or reads."""

import json
import subprocess
import sys
from datetime import UTC, datetime
from hashlib import sha1

from crawlfleet_frontier.scripts import binary
from crawlfleet_handover.archiving import packed
from crawlfleet_store.archive import records
from crawlfleet_store.archive.exchange import Exchange
from crawlfleet_store.archive.parts import PartDraft, store_alone
from crawlfleet_store.archive.reader import Archive
from crawlfleet_store.manifest import ArchiveContents, Manifest, Seal
from crawlfleet_store.store import Store

from . import packages


def packed_capture(body):
    """For a commit."""
    exchange = Exchange(url="http://a.test/", status=200, body=body)
    return binary(packed(*records.encode(exchange, fingerprint="", run=1)))


def bodies_in(dataset):
    archive = Archive.open(Store(dataset.objects), dataset.crawl, dataset.number)
    assert archive.shortfall is None
    return [records.decode(*one).body for one in archive.records()]


def made_archive(store, exchanges, *, crawl="test", run=1, in_a_part=3, continues=None):
    """A sealed run. A fingerprint is the SHA-1 of the URL, and a body over 1,000 bytes has its own file."""
    dataset, parts, now = store.dataset(crawl, run), [], datetime.now(UTC)
    for first in range(0, len(exchanges), in_a_part):
        draft = PartDraft(first + 1)
        for exchange in exchanges[first : first + in_a_part]:
            fingerprint = sha1(exchange.url.encode()).hexdigest()
            capture, data = records.encode(exchange, fingerprint=fingerprint, run=run)
            if len(exchange.body) > 1000:
                capture, data = store_alone(dataset, capture, data), b""
            draft.add(capture, data)
        parts.append(draft.store(dataset))
    manifest = Manifest(
        crawl=crawl,
        run=run,
        origin=crawl,
        started_at=now,
        continues=continues,
        seal=Seal(outcome="Succeeded", reason="finished", ended_at=now),
        archive=ArchiveContents(parts=tuple(parts)),
    )
    dataset.publish(manifest, None, sweep=True)
    return Archive.open(store, crawl, run)


_CHECK = """
import contextlib, io, json, sys, zipfile
from cdxj_indexer.main import write_cdx_index
from fastwarc.warc import ArchiveIterator
from wacz.main import main

warc, *packages = sys.argv[1:]
types, lines = [], io.StringIO()
for record in ArchiveIterator(open(warc, "rb"), parse_http=False):
    assert record.verify_block_digest(), record.record_id
    types.append(record.headers["WARC-Type"])
for record in ArchiveIterator(open(warc, "rb")):
    assert "WARC-Payload-Digest" not in record.headers or record.verify_payload_digest(), record.record_id
with contextlib.redirect_stdout(sys.stderr):
    assert not any(main(["validate", "-f", package]) for package in packages)
packed = zipfile.ZipFile(packages[0]).extract("archive/data.warc.gz")
write_cdx_index(lines, [packed], {"records": "response"})
rows = (line.split(" ", 2) for line in lines.getvalue().splitlines())
index = [[key, *map(json.loads(rest).get, ("offset", "length", "status"))] for key, _, rest in rows]
print(json.dumps({"types": types, "index": index}))
"""


def check_with_others(warc, *wacz_files):
    """FastWARC verifies every digest, and `wacz validate` each package.

    Returns the WARC's record `types`, and the `index` that cdxj-indexer makes of the first package.
    """
    checkers = packages.install("warc-checkers", "fastwarc==2.1.0", "wacz==0.6.0", dependencies=True)
    command = [sys.executable, "-S", "-c", _CHECK, warc, *wacz_files]
    done = subprocess.run(
        command, cwd=warc.parent, env={"PYTHONPATH": checkers}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
