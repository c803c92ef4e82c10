"""A documentation site as a nightly dataset, with no code."""

import gzip

import pytest

from testbed.site import Site

SETTINGS = {"FLEET_REVALIDATE": True, "SCHEDULER_IDLE_BEFORE_CLOSE": 0}
RULES = {"sitemaps": True, "extract": [{"fields": {"text": {"markdown": "main"}}}]}


@pytest.mark.slow
def test_a_run_keeps_its_pages_when_keep_runs_deletes_the_run_that_downloaded_them(namespace, tmp_path):
    (files := tmp_path / "manual").mkdir()
    (files / "map.xml").write_text("<urlset><url><loc>tea.html</loc></url></urlset>")
    (files / "tea.html").write_text("<nav>Home</nav><main><h1>Tea</h1></main>")
    site = Site(namespace, files)
    wanted = [{"url": site.url("/files/tea.html"), "text": "# Tea"}]
    spec = {"startUrls": [site.url("/files/map.xml")], "rules": RULES, "settings": SETTINGS}
    namespace.crawl("manual", **spec, store={"keepRuns": 1})
    namespace.finish("manual")

    namespace.edit("manual", run=1)
    namespace.wait(lambda: [one["run"] for one in namespace.status("manual")["runs"]] == [2], "run 2 alone")

    assert namespace.items("manual") == wanted
    namespace.crawlfleet("archive", "manual", "-o", file := tmp_path / "manual.warc.gz")
    saved = gzip.decompress(file.read_bytes())
    assert saved.count(b"WARC-Type: revisit") == 2 and saved.count(b"<h1>Tea</h1>") == 1
