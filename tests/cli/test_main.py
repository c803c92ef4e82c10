"""What all commands share: errors in one line, help and completion."""

import json
import socket
import sys

import pytest


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


def one_line(result):
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1), result
    return result.err


def test_a_wrong_redis_or_name_is_said_in_one_line(crawlfleet, shared_redis, closed_port):
    def error(url):
        return one_line(crawlfleet("--redis-url", url, "watch", "shop"))

    assert error(shared_redis.url).startswith('error: this Redis has no crawl "shop"')
    away = error(f"redis://:sesame@127.0.0.1:{closed_port}")
    assert "Redis cannot be reached" in away and "sesame" not in away
    assert "must read redis[s]://" in error(f"127.0.0.1:{closed_port}")


@pytest.mark.parametrize("command", ["watch", "items", "failures", "retry", "logs", "stop", "pause", "rerun"])
def test_no_kubeconfig_is_said_in_one_line(crawlfleet, command):
    assert "--redis-url" in one_line(crawlfleet(command, "shop"))


@pytest.mark.parametrize(
    ("typed", "named"),
    [
        ("itms", "'items'"),
        ("items", "NAME"),
        ("items shop --bogus", "--bogus"),
        ("items shop --run x", "--run"),
    ],
)
def test_a_wrong_command_or_flag_is_said_in_one_line(crawlfleet, typed, named):
    assert named in one_line(crawlfleet(*typed.split()))


def test_no_command_shows_the_help(crawlfleet):
    assert "deploy" in crawlfleet().out


def test_a_cluster_that_does_not_answer_is_said_in_one_line(crawlfleet, closed_port, tmp_path):
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": f"https://127.0.0.1:{closed_port}"}}],
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    assert f"127.0.0.1:{closed_port}" in one_line(crawlfleet("watch", "shop"))
    assert "other" in one_line(crawlfleet("watch", "shop", "--context", "other"))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("re", ["replay", "retry", "resume", "rerun"]), ("items --red", ["--redis-url"]), ("watch s", [])],
)
def test_the_shell_completes_commands_and_options(crawlfleet, monkeypatch, typed, offered):
    monkeypatch.setattr(sys.modules["__main__"], "__package__", None)  # As for an installed command.
    monkeypatch.setenv("_CRAWLFLEET_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"crawlfleet {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    code, out, err = crawlfleet()
    assert (code, out.split(), err) == (0, offered, "")
