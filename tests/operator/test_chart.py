import json
import subprocess
from pathlib import Path

import pytest
import yaml

from crawlfleet_operator.controller import readiness
from kit import machine
from localcluster import tools
from testbed.cluster import CHART
from testbed.commands import CommandFailed, run


def rendered(*values):
    text = run(tools.path_of("helm"), "template", "fleet", CHART, *(f"--set={value}" for value in values))
    return [one for one in yaml.safe_load_all(text) if one]


def test_the_packaged_chart_lints_and_holds_the_crd(tmp_path):
    helm = tools.path_of("helm")
    run(helm, "package", CHART, "--destination", tmp_path)
    (package,) = tmp_path.glob("*.tgz")
    run(helm, "lint", "--strict", package)
    assert "name: crawls.crawlfleet.dev" in run(helm, "show", "crds", package)


def test_the_chart_has_no_symlink_for_flux_to_skip():
    assert [path for path in CHART.rglob("*") if path.is_symlink()] == []


def test_the_charts_crds_are_copies_of_the_crds():
    def files(folder):
        return {path.name: path.read_text() for path in folder.iterdir()}

    assert files(CHART / "crds") == files(CHART.parents[1] / "crds"), "Run: cp crds/* charts/crawlfleet/crds/"


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("watchNamespace={a}", "watchNamespace"),
        ("image.repository=mirror.example:5000/crawlfleet:0.1.0", "Give that in image.tag"),
        ("image.repository=crawlfleet@sha256:abc", "Give that in image.tag"),
        ("podDefaults.workers.resources.limits.memory=1GB", "limits.memory"),
        ("podDefaults.all.tolerations[0].operater=Exists", "operater"),
        ("podDefaults.redis.resources.limits.memory=2Gi", "redis.memory sets that"),
        ("podDefaults.store.resources.requests.memory=2Gi", "store.memory sets that"),
        ("podDefaults.workers.resources.limits.memory=512m", "thousandth of a byte"),
        ("store.allowedHosts={minio:9000}", "no port or scheme, and not minio:9000"),
        ("podDefaults.all.env[0].name=TZ", "Use podDefaults.workers.env"),
    ],
)
def test_a_wrong_value_is_refused_with_the_cause(value, cause):
    with pytest.raises(CommandFailed, match=cause):
        rendered(value)


def test_a_redis_host_with_a_port_is_taken_with_a_warning():
    hosts = "redis.allowedHosts={cache:6379,*.example,fd00::1,redis://cache}"
    said = run(tools.path_of("helm"), "install", "fleet", CHART, "--dry-run=client", f"--set={hosts}")

    assert "These entries match nothing: cache:6379 redis://cache" in said


def test_the_operator_is_pulled_by_digest_from_a_mirror_with_every_secret():
    objects = rendered(
        "image.repository=mirror.example:5000/crawlfleet,image.tag=0.1.0@sha256:abc",
        "image.pullSecrets[0].name=own,podDefaults.all.imagePullSecrets[0].name=shared",
        "podDefaults.all.resources.limits.cpu=2,podDefaults.workers.resources.limits.memory=1.5Gi",
    )
    (pod,) = (one["spec"]["template"]["spec"] for one in objects if one["kind"] == "Deployment")
    (operator,) = pod["containers"]
    assert operator["image"] == "mirror.example:5000/crawlfleet:0.1.0@sha256:abc"
    assert json.loads(operator["env"][0]["value"])["browserImage"].endswith("/crawlfleet:0.1.0-browser")
    assert pod["imagePullSecrets"] == [{"name": "shared"}, {"name": "own"}]


def test_a_kubelet_gives_the_operator_ten_minutes_to_start():
    (pod,) = (one["spec"]["template"]["spec"] for one in rendered() if one["kind"] == "Deployment")
    (operator,) = pod["containers"]
    first = operator.get("startupProbe", operator["livenessProbe"])
    assert first["periodSeconds"] * first["failureThreshold"] >= 600


def test_the_operator_cannot_list_secrets_or_make_pods():
    (role,) = (one for one in rendered() if one["kind"] == "ClusterRole" and "crawls/status" in str(one))
    rights = {(verb, kind) for rule in role["rules"] for verb in rule["verbs"] for kind in rule["resources"]}
    assert ("get", "secrets") in rights
    assert not rights & {("list", "secrets"), ("watch", "secrets"), ("create", "pods"), ("patch", "crawls")}


@pytest.mark.parametrize(
    ("name", "needed"),
    [("default-fleet", readiness.IN_SERVED_NAMESPACES), ("fleet-purge", readiness.IN_OWN_NAMESPACE)],
)
def test_the_operator_is_ready_with_just_the_rights_that_the_chart_grants(name, needed):
    (role,) = (one for one in rendered() if "rules" in one and one["metadata"]["name"] == name)
    granted = {
        (*rule["apiGroups"], kind): set(rule["verbs"]) for rule in role["rules"] for kind in rule["resources"]
    }
    assert granted == {resource: set(verbs.split()) for resource, verbs in needed.items()}


def test_the_monitoring_objects_hold_the_files_whole():
    wanted = (f"monitoring.{name}=true" for name in ("serviceMonitor", "alerts", "dashboard"))
    objects = {one["kind"]: one for one in rendered(*wanted)}
    assert objects["PrometheusRule"]["spec"] == yaml.safe_load((CHART / "monitoring/alerts.yaml").read_text())
    assert json.loads(objects["ConfigMap"]["data"]["crawlfleet.json"])["panels"]
    selector = objects["ServiceMonitor"]["spec"]["selector"]["matchLabels"]
    assert selector.items() <= objects["Service"]["metadata"]["labels"].items()


def test_promtool_takes_the_alerts_and_sees_each_one_fire():
    promtool = machine.promtool()
    subprocess.run([promtool, "check", "rules", CHART / "monitoring/alerts.yaml"], check=True)
    assert "SUCCESS" in run(promtool, "test", "rules", Path(__file__).with_name("alert_tests.yaml"))
