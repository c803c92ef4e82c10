"""Fails if a test passes only without the add-on or the fast handler, and the manual does not say why."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

from crawlfleet_cli.local.private_redis import private_redis
from crawlfleet_cli.programs import install

from . import source

_MANUAL = Path(__file__).parents[2] / "docs/reference/conformance.md"
_ISOLATED = "CONFORMANCE_ISOLATED"

# Those of Scrapy's test files that run whole crawls in the test's own process, as tests/test_NAME.py.
_FILES = [
    *("closespider", "core_scraper", "crawl", "downloaderslotssettings", "signals", "spiderstate"),
    *("engine", "engine_loop", "engine_stop_download_bytes", "engine_stop_download_headers"),
    *("feedexport", "feedexport_batch", "feedexport_postprocess", "feedexport_uri_params"),
    *("pipeline_crawl", "pipelines", "request_attribute_binding", "request_cb_kwargs", "request_left"),
    *("spider_sitemap", "spider_start"),
    *("spidermiddleware_httperror", "spidermiddleware_output_chain", "spidermiddleware_process_start"),
]
# Those that test a download handler. They run on the fast one, and without the add-on.
_HTTP2 = "downloader_handler_twisted_http2"
_HANDLER_FILES = ["downloader_handler_twisted_http11", _HTTP2]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m conformance", description=__doc__)
    parser.add_argument(
        "files", nargs="*", default=_FILES + _HANDLER_FILES, metavar="NAME", help="for tests/test_NAME.py"
    )
    parser.add_argument(
        "--http", choices=("scrapy", "fast"), default="scrapy", help="the add-on's FLEET_HTTP"
    )
    arguments = parser.parse_args()
    if _ISOLATED not in os.environ:
        _restart_with_loopback_alone()
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    passing, lost = set[str](), set[str]()
    with TemporaryDirectory() as folder, private_redis(Path(folder)) as url:
        os.environ.update(CONFORMANCE_REDIS=url, CONFORMANCE_HTTP=arguments.http)
        for name in arguments.files:
            passing |= (plain := _passes(name, None))
            ours = _passes(name, "handler" if name in _HANDLER_FILES else "addon")
            lost |= plain - ours
            print(f"{len(plain & ours)} of {len(plain)}: test_{name}.py", flush=True)
    explained = set(re.findall(r"`(test_\w+\.py::\S+)`", _MANUAL.read_text()))
    for test in sorted(lost):
        print(f"{'Fails, as the manual explains' if test in explained else 'FAILS'}: {test}")
    print(f"{len(passing - lost)} of {len(passing)} pass with crawlfleet. The logs are in {source.FOLDER}.")
    return int(not passing or not lost <= explained)


def _restart_with_loopback_alone() -> None:
    """Some of the tests name hosts on the internet."""
    source.fetch()
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    env |= {_ISOLATED: "1", "PATH": f"{install('redis-server=8')}:{env['PATH']}"}
    os.execvpe("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.orig_argv[1:]], env)


def _passes(name: str, plugin: str | None) -> set[str]:
    """With no plug-in it is plain Scrapy, whose results are kept."""
    report = source.FOLDER / f"{name}.{plugin or 'plain'}.xml"
    if plugin or not report.exists():
        report.unlink(missing_ok=True)
        command = [sys.executable, "-m", "pytest", f"tests/test_{name}.py", f"--junit-xml={report}"]
        command += ["--timeout=30", "--tb=short", "--show-capture=no", "--override-ini=filterwarnings="]
        command += ["-m", "not requires_internet and not requires_mitmproxy"]
        command += ["-p", f"conformance.{plugin}_plugin"] if plugin else []
        path = f"{os.environ.get('PYTHONPATH', '')}:{source.TOOLS}"
        env = os.environ | {"PYTHONPATH": f"{path}:{source.HTTP2_TOOLS}" if name == _HTTP2 else path}
        with report.with_suffix(".log").open("w") as log:
            subprocess.run(command, cwd=source.FOLDER, env=env, stdout=log, stderr=log)
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
    return {
        "::".join([f"test_{name}.py", *case.attrib["classname"].split(".")[2:], case.attrib["name"]])
        for case in cases
        if not any(result.tag in ("failure", "error", "skipped") for result in case)
    }


sys.exit(main())
