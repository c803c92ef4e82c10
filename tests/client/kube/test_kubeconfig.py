"""The command line takes the cluster, the user and the namespace that kubectl would."""

import json
import subprocess
from base64 import b64decode
from pathlib import Path

import pytest
import yaml
from aiohttp import web

from crawlfleet._errors import Error
from crawlfleet._kube.api import Cluster
from kit.commands import crawlfleet_in
from kit.fleets import write_files
from localcluster import tools


def kubeconfig(current=None, **kinds):
    lists = {
        f"{kind}s": [{"name": name, kind: fields} for name, fields in named.items()]
        for kind, named in kinds.items()
    }
    return yaml.safe_dump({"apiVersion": "v1", "kind": "Config", "current-context": current} | lists)


def whole(name, server, **context):
    return kubeconfig(
        name,
        cluster={name: {"server": server}},
        user={name: {"token": f"token of {name}"}},
        context={name: {"cluster": name, "user": name} | context},
    )


FILES = {
    "a": whole("a", "https://127.0.0.1/a", namespace="shop"),
    "b": whole("b", "https://127.0.0.1/b"),
    "empty": "",
    "blank": kubeconfig(""),
    "only-b": kubeconfig("b"),
    "mixed": kubeconfig("m", context={"m": {"cluster": "a", "user": "b"}}),
    "same-names": kubeconfig(
        cluster={"a": {"server": "https://127.0.0.1/other", "certificate-authority-data": ""}},
        user={"a": {}},
        context={"a": {"cluster": "a", "user": "a"}},
    ),
    "twice": "current-context: a\nclusters: [{name: a, cluster: {}}, {name: a, cluster: {}}]",
    "torn": "users: [{name: a, user: {token: sesame",
    "sub/ca": kubeconfig(
        cluster={"a": {"server": "https://127.0.0.1/sub", "certificate-authority": "ca.crt"}}
    ),
    "sub/ca.crt": "the authority",
    "keys/user": kubeconfig(user={"a": {"client-certificate": "user.crt", "client-key": "../keys/user.crt"}}),
    "keys/user.crt": "the user",
}


def kubectl_takes(context):
    command = [tools.path_of("kubectl"), "config", "view", "--minify", "--flatten", "-o", "json"]
    result = subprocess.run([*command, f"--context={context or ''}"], capture_output=True)
    if result.returncode:
        return None
    view = json.loads(result.stdout)
    cluster, user, context = (view[f"{kind}s"][0][kind] for kind in ("cluster", "user", "context"))
    files = cluster.get("certificate-authority-data", ""), user.get("client-certificate-data", "")
    return (
        cluster["server"],
        context.get("namespace", "default"),
        user.get("token", ""),
        *map(b64decode, files),
    )


def we_take(context):
    try:
        cluster = Cluster(None, context)
    except Error as error:
        assert "sesame" not in str(error)
        return None
    login = cluster._configuration
    files = (Path(file).read_bytes() if file else b"" for file in (login.ssl_ca_cert, login.cert_file))
    return login.host, cluster.namespace, login.api_key.get("BearerToken", "").removeprefix("Bearer "), *files


@pytest.mark.parametrize(
    ("files", "context", "is_valid"),
    [
        ("a:b", None, True),
        ("b:a", None, True),
        ("a:b", "b", True),
        ("missing::empty:blank:b:a:b", None, True),
        ("a:blank", None, True),
        ("only-b:a:b", None, True),
        ("mixed:a:b", None, True),
        ("same-names:a", None, True),
        ("a:same-names", None, True),
        ("sub/ca:keys/user:a", None, True),
        ("only-b:a", None, False),
        ("same-names", None, False),
        ("a", "b", False),
        ("a:twice", None, False),
        ("a:torn", None, False),
    ],
)
def test_files_are_merged_as_by_kubectl(tmp_path, monkeypatch, files, context, is_valid):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, FILES)
    monkeypatch.setenv("KUBECONFIG", files)
    expected = kubectl_takes(context)
    assert (we_take(context), expected is not None) == (expected, is_valid)


def test_pause_acts_on_the_first_cluster_with_the_login_program_beside_its_user(serve, tmp_path):
    async def api_server(_):
        return web.json_response(
            {"metadata": {"generation": 1}, "spec": {}, "status": {"observedGeneration": 1}}
        )

    first, last = serve(api_server), serve(api_server)
    version = {"apiVersion": "client.authentication.k8s.io/v1"}
    credential = version | {"kind": "ExecCredential", "status": {"token": "fresh"}}
    files = {
        "sso/user": kubeconfig(user={"a": {"exec": version | {"command": "./log-in"}}}),
        "sso/log-in": f"#!/bin/sh\necho '{json.dumps(credential)}'",
        "a": whole("a", first.url("")),
        "b": whole("b", last.url("")),
    }
    write_files(tmp_path, files)
    (tmp_path / "sso/log-in").chmod(0o755)

    paused = crawlfleet_in(tmp_path, "pause", "shop", env={"KUBECONFIG": "sso/user:a:b"})
    assert paused.stdout == "Paused shop\n", paused.stderr
    assert ({hit.headers["Authorization"] for hit in first.hits}, last.hits) == ({"Bearer fresh"}, [])
