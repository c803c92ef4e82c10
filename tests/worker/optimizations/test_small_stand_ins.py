"""The quick forms of stats, signals, log lines, TLS contexts and gunzip give what Scrapy's own give."""

import copy
import gzip
import logging
import warnings
from functools import partial
from types import FunctionType, SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from OpenSSL import SSL
from scrapy import Spider
from scrapy.core.downloader.contextfactory import _ScrapyClientContextFactory
from scrapy.exceptions import IgnoreRequest, StopDownload
from scrapy.http import Headers
from scrapy.settings import Settings
from scrapy.signalmanager import SignalManager
from scrapy.statscollectors import MemoryStatsCollector
from scrapy.utils.gz import gunzip
from scrapy.utils.misc import is_generator_with_return_value
from twisted.python.failure import Failure

from crawlfleet_store.archive import bodies
from crawlfleet_worker.optimizations import debug_lines, generator_check, signals, stats, tls_context
from crawlfleet_worker.optimizations.gunzip import quick_gunzip
from crawlfleet_worker.optimizations.patching import is_untouched

quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)


keys = st.sampled_from("ab")
counting = st.one_of(
    st.tuples(st.sampled_from(["inc_value", "get_value"]), keys),
    st.tuples(st.sampled_from(["inc_value", "set_value", "max_value"]), keys, st.integers(0, 9)),
    st.tuples(st.just("inc_value"), keys, st.just(2), st.just(10), st.just("a spider")),
    st.tuples(st.just("set_stats"), st.just({"a": 1})),
    st.tuples(st.just("clear_stats")),
)


@quick
@given(st.lists(counting, max_size=6))
def test_stats_are_counted_and_warn_as_scrapys(steps):
    def play(prepare):
        collector = type("Collector", (MemoryStatsCollector,), {})(SimpleNamespace(settings=Settings({})))
        prepare(collector)
        with warnings.catch_warnings(record=True, action="always") as warned:
            seen = [getattr(collector, name)(*arguments) for name, *arguments in copy.deepcopy(steps)]
        return seen, collector.get_stats(), [str(one.message) for one in warned]

    assert play(stats.count_directly) == play(id)


class Receiver:
    __module__ = "scrapy.somewhere"

    def __init__(self, error):
        self.error = error

    def _hear(self, request, other=0):
        if self.error:
            raise self.error
        return request, other

    hear = FunctionType(_hear.__code__, {"__name__": __module__}, argdefs=(0,))


@quick
@given(
    st.lists(st.sampled_from([None, IgnoreRequest, StopDownload, KeyError, "drop", "user"]), max_size=5),
    st.sampled_from([{}, {"dont_log": IgnoreRequest}, {"dont_log": (KeyError,), "other": 1, "more": 2}]),
)
def test_a_signal_reaches_the_same_receivers_as_they_come_and_go(changes, named):
    manager, signal, receivers, logged = SignalManager(Spider("sender")), object(), [], []
    sender = signals.QuickSender(manager)

    def play(send):
        logged.clear()
        results = send(signal, request="request", **named)
        return [(one, got.type if isinstance(got, Failure) else got) for one, got in results], list(logged)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(signals.logger, "error", lambda *arguments, **keywords: logged.append(arguments))
        for change in changes:
            if change == "drop":
                if receivers:
                    manager.disconnect(receivers.pop(0), signal)
            else:
                receivers.append((lambda signal: "mine") if change == "user" else Receiver(change).hear)
                manager.connect(receivers[-1], signal)
            assert play(sender.send) == play(manager.send_catch_log)


def test_a_generator_that_returns_a_value_is_found_each_time():
    def returns():
        yield 1
        return 2

    def yields():
        yield 1

    check = generator_check.by_code(is_generator_with_return_value)
    assert [check(one) for one in (returns, yields, print) * 2] == [True, False, False] * 2


def test_a_debug_line_is_made_as_soon_as_a_handler_takes_it():
    parent, logger = logging.Logger("parent"), logging.Logger("child")
    logger.parent = parent
    line = debug_lines.only_if_read(lambda: "line", logger)
    parent.addHandler(handler := logging.Handler(logging.INFO))
    assert line() is None
    handler.setLevel(logging.DEBUG)
    assert line() == "line"


def client_hello(creator):
    """What a site can tell a client by: the message's length and ciphers, and the name that it asks for."""
    connection = creator.clientConnectionForTLS(SimpleNamespace(factory=SimpleNamespace(wrappedFactory=None)))
    connection.set_connect_state()
    with pytest.raises(SSL.WantReadError):
        connection.do_handshake()
    hello = connection.bio_read(65536)
    ciphers = hello[76 : 78 + int.from_bytes(hello[76:78])]
    return len(hello), ciphers, connection.get_servername(), connection.get_context().get_verify_mode()


@pytest.mark.parametrize("options", [{}, {"verify_certificates": True}, {"tls_ciphers": "ECDHE+AESGCM"}])
def test_one_tls_context_greets_each_host_as_a_new_one_would(options):
    factory, real = _ScrapyClientContextFactory(**options), _ScrapyClientContextFactory.creatorForNetloc
    shared = tls_context.with_one_context(real)
    for host in (b"a.test", b"127.0.0.1", b"www.other.test", b"a.test"):
        assert client_hello(shared(factory, host, 443)) == client_hello(real(factory, host, 443))


def test_a_subclass_or_a_patch_of_the_users_is_noticed(monkeypatch):
    class Own(Headers):
        def normkey(self, key):
            return key

    patched = Headers()
    patched.get = lambda key: None
    assert is_untouched(Headers, Headers())
    assert not is_untouched(Own) and not is_untouched(patched)
    monkeypatch.setattr(Headers, "get", lambda self, key: None)
    assert not is_untouched(Headers)


members = st.lists(st.binary(max_size=20).map(partial(gzip.compress, mtime=0)), min_size=1, max_size=2).map(
    b"".join
)


@quick
@given(members, st.integers(0, 60), st.integers(0, 2), st.binary(max_size=2), st.sampled_from([0, 1, 10, -1]))
def test_sound_and_damaged_gzip_is_unpacked_as_by_scrapy(sound, at, cut, put, max_size):
    def outcome(unpack, body):
        try:
            return unpack(body, max_size=max_size)
        except Exception as error:
            return type(error), str(error)

    for body in (sound, sound[:at], sound[:at] + put + sound[at + cut :]):
        assert outcome(quick_gunzip(gunzip), body) == outcome(gunzip, body)


def test_a_page_that_the_archive_has_searched_is_not_unpacked_again():
    body = gzip.compress(b"page" * 100)
    searched = bodies.decoded([(b"Content-Encoding", b"gzip")], body)
    assert quick_gunzip(gunzip)(body) is searched


@pytest.mark.parametrize("size", [2**20 - 1, 2**20, 2**20 + 1])
def test_a_large_page_is_unpacked_whole(size):
    for ending in (b"", bytes(4)):  # The last four bytes of a member state its size.
        body = gzip.compress(bytes(size), 1) + ending
        assert quick_gunzip(gunzip)(body) == bytes(size)
        assert bodies.decoded([(b"Content-Encoding", b"gzip")], body) == bytes(size)
