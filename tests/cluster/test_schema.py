"""What `kubectl apply` takes and refuses."""

import json
import re

import pytest
import yaml

from testbed.commands import CommandFailed
from testbed.providers import CHECKOUT

URLS = {"startUrls": ["https://shop.example/"]}
REFUSED = {
    "needs startUrls or a spider": {},
    "must begin with http": {"startUrls": ["shop.example"]},
    "cannot go together with spider": {"rules": {}, "spider": {"name": "a", "image": "b"}},
    "needs an image or a configMap": {"spider": {"name": "a"}},
    "must not be above workers.max": URLS | {"workers": {"min": 11}},
    "one of css, xpath and": URLS | {"rules": {"extract": [{"fields": {"name": {"all": True}}}]}},
    "xpath and markdown": URLS | {"rules": {"extract": [{"fields": {"a": {"css": "a", "markdown": "a"}}}]}},
    "give a bare domain": URLS | {"rules": {"allowedDomains": ["https://shop.example"]}},
    "32Mi or more": URLS | {"redis": {"memory": "512MB"}},
    "five fields": URLS | {"schedule": "nightly"},
    "cannot have a schedule": URLS | {"schedule": "@daily", "continuous": True},
    "so it needs a project": URLS | {"priority": 1},
    "timeZone needs a schedule": URLS | {"timeZone": "UTC"},
    "use redis.urlFrom": URLS | {"workers": {"env": [{"name": "FLEET_REDIS_URL", "value": "redis://x"}]}},
    'unknown field "spec.workers.volumes[0].hostPath"': URLS
    | {"workers": {"volumes": [{"name": "node", "hostPath": {"path": "/"}}]}},
    "securityContext.privileged: Unsupported value": URLS
    | {"redis": {"securityContext": {"privileged": True}}},
    "podSecurityContext.runAsUser": URLS | {"workers": {"podSecurityContext": {"runAsUser": 0}}},
    "capabilities.drop": URLS | {"workers": {"securityContext": {"capabilities": {"drop": []}}}},
    'sources[0].serviceAccountToken"': URLS
    | {"workers": {"volumes": [{"name": "a", "projected": {"sources": [{"serviceAccountToken": {}}]}}]}},
    'unknown field "spec.redis.resources.limits.memory"': URLS
    | {"redis": {"resources": {"limits": {"memory": "1Gi"}}}},
    'unknown field "spec.startURLs"': {"startURLs": []},
}


def try_apply(namespace, manifests):
    return namespace.kubectl("apply", "--dry-run=server", "-f", "-", stdin=manifests)


def crawl(name, spec):
    return json.dumps(
        {"apiVersion": "crawlfleet.dev/v1", "kind": "Crawl", "metadata": {"name": name}, "spec": spec}
    )


def test_a_bad_manifest_is_refused_with_its_cause(namespace):
    for cause, spec in REFUSED.items():
        with pytest.raises(CommandFailed, match=re.escape(cause)):
            try_apply(namespace, crawl("shop", spec))
    with pytest.raises(CommandFailed, match="at most 46"):
        try_apply(namespace, crawl("s" * 47, URLS))


def test_a_bad_project_is_refused_with_its_cause(namespace):
    refused = {
        "cannot go together": {"code": {"configMap": "code", "bundle": "0" * 64}},
        "needs an image, a configMap or a bundle": {"code": {}},
        "spec.code.bundle": {"code": {"bundle": "main"}},
        "spec.maxConcurrentRuns": {"maxConcurrentRuns": 0},
    }
    for cause, spec in refused.items():
        with pytest.raises(CommandFailed, match=re.escape(cause)):
            try_apply(namespace, crawl("shop", spec).replace('"Crawl"', '"CrawlProject"'))


def test_no_field_of_a_stored_crawl_is_refused(namespace):
    specs = [yaml.safe_load(file.read_text())["spec"] for file in CHECKOUT.glob("tests/stored/*/crawl.yaml")]

    assert "created" in try_apply(namespace, "\n".join(crawl("stored", spec) for spec in specs))


def test_every_manifest_in_the_docs_and_the_examples_is_taken(namespace):
    texts = [file.read_text() for file in (CHECKOUT / "examples").rglob("*.yaml")]
    for page in (CHECKOUT / "README.md", *(CHECKOUT / "docs").rglob("*.md")):
        texts += re.findall(r"```yaml[^\n]*\n(.*?)```", page.read_text(), re.DOTALL)
    documents = [one for text in texts for one in yaml.safe_load_all(text)]
    # A part of a manifest that starts at `spec` is tried as a Crawl's.
    parts = [one["spec"] for one in documents if set(one) == {"spec"}]
    # Those of Flux and Argo CD go in their own namespaces.
    manifests = [json.dumps(one) for one in documents if "kind" in one and "namespace" not in one["metadata"]]
    manifests += [crawl("part", URLS | part) for part in parts]

    applied = try_apply(namespace, "\n".join(manifests))

    assert applied.count("(server dry run)") == len(manifests) > 8
