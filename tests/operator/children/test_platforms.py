"""The chart's and the operator's objects, checked against the documented rules of other systems."""

import json
import re
from functools import cache

import msgspec
import pytest
import yaml

from crawlfleet_operator import redis_volume
from crawlfleet_operator.children import children, store
from crawlfleet_operator.config import Config
from crawlfleet_operator.crawl import PodSettings
from crawlfleet_operator.observed import Access, Observed, OwnRedis
from crawlfleet_operator.project import Defaults, merged
from kit.crawls import Simulation
from localcluster import tools
from testbed.cluster import CHART
from testbed.commands import CommandFailed, run
from testbed.providers import CHECKOUT

OPENSHIFT = "--api-versions=security.openshift.io/v1"
OF_POD = {
    "nodeSelector": {"pool": "crawl"},
    "tolerations": [{"key": "dedicated", "operator": "Exists"}],
    "affinity": {"nodeAffinity": {}},
    "priorityClassName": "low",
    "runtimeClassName": "gvisor",
    "schedulerName": "packer",
    "imagePullSecrets": [{"name": "mirror"}],
    "hostUsers": False,
    "hostAliases": [{"ip": "192.0.2.1", "hostnames": ["shop.example"]}],
    "dnsPolicy": "None",
    "dnsConfig": {"nameservers": ["192.0.2.53"]},
}
NOT_THE_OPERATORS = {"topologySpreadConstraints": [{"maxSkew": 1}], "terminationGracePeriodSeconds": 0}
EVERY_SETTING = {
    **OF_POD,
    **NOT_THE_OPERATORS,
    "labels": {"team": "data", "app.kubernetes.io/component": "other"},
    "annotations": {"cost": "7"},
    "resources": {"limits": {"cpu": "2"}},
    "imagePullPolicy": "Always",
    "podSecurityContext": {"runAsUser": 7},
    "securityContext": {"readOnlyRootFilesystem": False},
    "volumes": [{"name": "keys", "csi": {"driver": "secrets-store.csi.k8s.io"}}],
    "volumeMounts": [{"name": "keys", "mountPath": "/keys"}],
}


@cache
def chart(*options):
    text = run(tools.path_of("helm"), "template", "fleet", CHART, *options)
    return [one for one in yaml.safe_load_all(text) if one]


def installed(*options, **spec):
    """The chart's objects, and what its operator makes for a Crawl and a store."""
    operator = templates(chart(*options))["operator"]["spec"]["containers"][0]
    config = msgspec.json.decode(operator["env"][0]["value"], type=Config)
    observed = Observed(Access("redis://x", "word"), own_redis=OwnRedis(has_repair=True))
    made = children(Simulation(**spec).crawl, observed, config) + store.objects("team", "word", "1", config)
    return chart(*options) + made


def templates(objects):
    found = (one["spec"]["template"] for one in objects if one["kind"] in ("Deployment", "StatefulSet"))
    return {one["metadata"]["labels"]["app.kubernetes.io/component"]: one for one in found}


def containers(template):
    return template["spec"].get("initContainers", []) + template["spec"]["containers"]


def defaults(**layers):
    return f"--set-json=podDefaults={json.dumps(layers)}"


def policies(*options):
    return {
        one["metadata"]["name"]: one["spec"] for one in installed(*options) if one["kind"] == "NetworkPolicy"
    }


def assert_every_setting(template, of_pod):
    spec = template["spec"]
    assert {name: spec.get(name) for name in of_pod} == of_pod
    assert (template["metadata"]["labels"]["team"], template["metadata"]["annotations"]["cost"]) == (
        "data",
        "7",
    )
    assert (spec["securityContext"]["runAsUser"], spec["securityContext"]["runAsNonRoot"]) == (7, True)
    assert spec["volumes"][-1:] == EVERY_SETTING["volumes"]
    for one in containers(template):
        assert (one["imagePullPolicy"], one["resources"]["limits"]["cpu"]) == ("Always", "2")
        assert one["securityContext"]["readOnlyRootFilesystem"] is False
        assert one["securityContext"]["capabilities"] == {"drop": ["ALL"]}
        assert one["volumeMounts"][-1:] == EVERY_SETTING["volumeMounts"]


def test_the_charts_defaults_reach_every_pod_and_its_labels_every_object():
    objects = installed(defaults(all=EVERY_SETTING))

    assert set(EVERY_SETTING) == set(PodSettings.__struct_encode_fields__)
    assert set(templates(objects)) == {"operator", "worker", "redis", "store"}
    for name, template in templates(objects).items():
        assert_every_setting(template, OF_POD | ({} if name == "operator" else NOT_THE_OPERATORS))
        assert template["spec"]["containers"][0]["resources"]["requests"]["memory"]
    assert {one["metadata"]["labels"].get("team") for one in objects} == {"data"}


def test_a_crawl_gives_every_setting_to_its_workers_and_its_redis():
    made = templates(installed(workers=EVERY_SETTING, redis=EVERY_SETTING))

    for name in ("worker", "redis"):
        assert_every_setting(made[name], OF_POD | NOT_THE_OPERATORS)


def test_a_crawl_wins_over_its_project_and_that_over_the_chart():
    options = defaults(
        all={
            "labels": dict.fromkeys("abcd", "all"),
            "tolerations": [{"key": "all"}],
            "resources": {"limits": {"memory": "1Mi"}},
        },
        redis={"labels": dict.fromkeys("bcd", "redis")},
    )
    project = Defaults(redis={"labels": dict.fromkeys("cd", "project")})
    spec = merged({"redis": {"labels": {"d": "crawl"}, "tolerations": []}}, project)

    made = templates(installed(options, **msgspec.to_builtins(spec)))

    assert [made["redis"]["metadata"]["labels"][key] for key in "abcd"] == [
        "all",
        "redis",
        "project",
        "crawl",
    ]
    assert "tolerations" not in made["redis"]["spec"]
    assert containers(made["redis"])[-1]["resources"]["limits"] == {"memory": "512Mi"}
    assert (made["store"]["metadata"]["labels"]["d"], made["store"]["spec"]["tolerations"]) == (
        "all",
        [{"key": "all"}],
    )


@pytest.mark.parametrize("layers", [{"all": {"toleration": []}}, {"worker": {}}])
def test_a_misspelt_default_is_refused(layers):
    with pytest.raises(CommandFailed, match=r"toleration|worker"):
        chart(defaults(**layers))


def test_the_chart_gives_every_worker_variables_that_a_crawl_can_change():
    env = [{"name": "TZ", "value": "UTC"}, {"name": "LANG", "value": "C"}]
    given = {"env": env, "envFrom": [{"secretRef": {"name": "shared"}}]}
    own = {"env": [{"name": "TZ", "value": "CET"}], "envFrom": [{"secretRef": {"name": "own"}}]}
    objects = installed(f"--set-json=podDefaults.workers={json.dumps(given)}", workers=own)
    (worker,) = templates(objects)["worker"]["spec"]["containers"]
    assert {"TZ": "CET", "LANG": "C"}.items() <= {
        one["name"]: one.get("value") for one in worker["env"]
    }.items()
    assert [one["secretRef"]["name"] for one in worker["envFrom"]] == ["shared", "own"]


def test_the_redis_of_a_crawl_with_a_store_gives_freed_memory_back_at_once():
    (redis,) = templates(installed(store={}))["redis"]["spec"]["containers"]
    assert {"name": "JE_MALLOC_CONF", "value": "dirty_decay_ms:100"} in redis["env"]


def test_on_openshift_every_pod_fits_the_restricted_v2_constraint():
    """It assigns the IDs and the SELinux context from the namespace's ranges, and refuses any others."""
    kinds = {
        "configMap",
        "csi",
        "downwardAPI",
        "emptyDir",
        "ephemeral",
        "persistentVolumeClaim",
        "projected",
        "secret",
    }
    for template in templates(installed(OPENSHIFT)).values():
        spec = template["spec"]
        assert not re.search("runAsUser|runAsGroup|fsGroup'|seLinuxOptions|privileged|'host[A-Z]", str(spec))
        assert spec["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        assert all(volume.keys() - {"name"} <= kinds for volume in spec.get("volumes", []))
        for security in (one["securityContext"] for one in containers(template)):
            assert (security["allowPrivilegeEscalation"], security["capabilities"]) == (
                False,
                {"drop": ["ALL"]},
            )
    for options in ((), (OPENSHIFT, "--set=fixedUserIds=true")):
        assert all(
            one["spec"]["securityContext"]["runAsUser"] for one in templates(installed(*options)).values()
        )


def test_every_image_names_its_registry_and_its_minor_version():
    """CRI-O refuses a name whose first part is no host."""
    images = {one["image"] for template in templates(installed()).values() for one in containers(template)}
    assert redis_volume.DEFAULT_IMAGE in images
    images |= set(re.findall(r"(?m)^FROM (\S+:\S+)", (CHECKOUT / "Dockerfile").read_text()))
    images |= set(re.findall(r"image: ([^\s,}]+)", (CHECKOUT / "examples/practice-site.yaml").read_text()))

    assert [one for one in images if not re.match(r"\w+\.\w+/[\w/]+:\d+\.\d+", one)] == []


def test_in_a_mesh_the_policies_admit_its_tunnels_and_probes_and_let_a_sidecar_out():
    """The ports and the address are from the pages on NetworkPolicy of Istio's and Linkerd's manuals."""
    strict, mesh = policies(), policies("--set=networkPolicies=mesh")
    for name, own_port in (("shop-redis", 6379), ("crawlfleet-store", 8333)):
        clients, probes = mesh[name]["ingress"]
        assert clients["from"] == strict[name]["ingress"][0]["from"]
        assert {one["port"] for one in clients["ports"]} == {own_port, 15008, 4143}
        assert {"ipBlock": {"cidr": "169.254.7.127/32"}} in probes["from"]
        assert {"to": [{"namespaceSelector": {}}]} in mesh[name]["egress"]
        assert "egress" not in strict[name]
    assert policies("--set=networkPolicies=none") == {}


def test_no_example_asks_for_a_volume_that_kinds_storage_class_refuses():
    """The local-path provisioner makes only volumes for one node."""
    examples = [
        one for file in CHECKOUT.glob("examples/*.yaml") for one in yaml.safe_load_all(file.read_text())
    ]
    claims = [one for one in examples + installed() if one["kind"] == "PersistentVolumeClaim"]

    assert {mode for one in claims for mode in one["spec"]["accessModes"]} == {"ReadWriteOnce"}
