"""The URL of a user's own Redis."""

from base64 import b64encode

import pytest
from msgspec.structs import replace

from crawlfleet_operator.observation import access
from kit.crawls import CONFIG, crawl


@pytest.mark.parametrize(
    ("url", "outcome"),
    [
        ("redis://:pw@cache:6379/1\n", "redis://:pw@cache.team.svc:6379/1"),
        (
            "rediss://me:pw@a.cache.example?ssl_cert_reqs=none",
            "rediss://me:pw@a.cache.example?ssl_cert_reqs=none",
        ),
        ("redis://:pw@elsewhere.example", "RedisHostNotAllowed"),
        ("rediss://:pw@a.cache.example?ssl_ca_certs=/some/file", "InvalidRedisUrl"),
        ("redis://:pw@elsewhere.example%00.cache.example", "InvalidRedisUrl"),
        ("redis://:pw@a..cache.example", "InvalidRedisUrl"),
        ("redis://:pw@cache?ssl_cert_reqs=none", "InvalidRedisUrl"),
        ("rediss://:pw@cache?ssl_cert_reqs=false", "InvalidRedisUrl"),
        ("rediss://cache?db=2&ssl_ca_data=-A%0AB%2B", "rediss://cache.team.svc?db=2&ssl_ca_data=-A%0AB%2B"),
        ("unix:///some/socket", "InvalidRedisUrl"),
        ("redis://:pw/rest@cache", "InvalidRedisUrl"),
        ("", "SecretNotFound"),
    ],
)
def test_a_users_redis_must_be_an_allowed_host(url, outcome):
    own = crawl(redis={"urlFrom": {"name": "s"}})
    secret = {"metadata": {"uid": "s-1"}, "data": {"url": b64encode(url.encode()).decode()}}
    config = replace(CONFIG, allowed_redis_hosts=("cache", "*.cache.example"))

    connection = access.external(own, own.spec.redis.url_from, secret, config)

    assert (connection.url or connection.trouble.reason) == outcome
    assert "pw" not in repr(connection)


def test_sentinel_is_refused_by_name():
    own, url = crawl(redis={"urlFrom": {"name": "s"}}), b"redis+sentinel://:sesame@cache:26379/primary"
    secret = {"metadata": {"uid": "s-1"}, "data": {"url": b64encode(url).decode()}}

    message = access.external(own, own.spec.redis.url_from, secret, CONFIG).trouble.message

    assert "Sentinel is not supported" in message and "sesame" not in message
