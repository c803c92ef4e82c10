import signal
from contextlib import ExitStack
from itertools import count

import pytest

from kit.fleets import Fleet
from kit.redis_server import RedisServer
from kit.sites import Site
from kit.stores import S3Server

# A shell starts its background jobs deaf to Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    """For tests that leave the server itself alone."""
    server = RedisServer(tmp_path_factory.mktemp("redis"))
    yield server
    server.kill()


@pytest.fixture(scope="session")
def shared_s3(tmp_path_factory):
    """For tests that leave the server itself alone. Each takes a `new_url()`."""
    server = S3Server(tmp_path_factory.mktemp("s3") / "data")
    yield server
    server.kill()


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack.callback


@pytest.fixture
def new_folder(tmp_path):
    numbers = count()
    return lambda: tmp_path / str(next(numbers))


@pytest.fixture
def start_redis(new_folder, cleanup):
    def start(*options, **choices):
        server = RedisServer(new_folder(), *options, **choices)
        cleanup(server.kill)
        return server

    return start


@pytest.fixture
def serve(cleanup):
    def start(handler, **options):
        site = Site(handler, **options)
        cleanup(site.close)
        return site

    return start


@pytest.fixture
def start_fleet(new_folder, cleanup, shared_redis):
    def start(workers=1, redis_url=None, **options):
        fleet = Fleet(new_folder(), redis_url or shared_redis.url, **options)
        cleanup(fleet.close)
        for _ in range(workers):
            fleet.add_worker()
        return fleet

    return start
