"""The fast download handler sends the bytes that Scrapy's sends, and makes the same of each answer."""

import gzip
import socket

import pytest
from scrapy import exceptions
from scrapy.core.downloader.handlers.http11 import TunnelError

from kit import certificates
from kit.clients import Clients
from kit.raw_sites import CLOSE, OK, Http2Site, RawSite, tls

HEAD = b"HTTP/1.1 200 OK\r\n"
CHUNKED = HEAD + b"Transfer-Encoding: chunked\r\n\r\n"
ZIPPED = gzip.compress(b"<html>")
BRIEFLY = {"download_timeout": 0.2}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return certificates.issue(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def dead_port():
    """It refuses connections, and no other process can take it."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture(scope="module")
def clients(files, dead_port):
    """Every test fails if a client heeds the environment's proxy, and those of proxies if its exemptions."""
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), f"http://127.0.0.1:{dead_port}")
    clients = Clients(proxies | {"no_proxy": "shop.example", "SSL_CERT_FILE": str(files.authority)})
    yield clients
    clients.close()


@pytest.fixture
def raw(cleanup):
    def start(*arguments, kind=RawSite, **options):
        cleanup((site := kind(*arguments, **options)).close)
        return site

    return start


@pytest.fixture
def same(clients):
    """Downloads with both clients. Returns the last outcome, and leaves the fast one's requests in `site`."""

    def download(site, *requests, is_left=False, **options):
        expected = clients.download("scrapy", *requests, **options)
        sent = site.requests[:], site.peers[:]
        for log in (site.requests, site.peers, site.connections):
            log.clear()
        outcomes = clients.download("fast", *requests, **options)
        for outcome, wanted in zip(outcomes, expected, strict=True):
            assert outcome == wanted
        assert outcomes[-1].is_left_to_scrapy == is_left
        assert is_left or (site.requests, site.peers) == sent
        return outcomes[-1]

    return download


@pytest.mark.parametrize(
    "path", ["", "/a/../b/./c", "//a//b", "/%7e%2F%zz?a=%20+b&a=[]|{}^", "/a?", "/a;b;?c#d", "/ü ?ü", "/a#"]
)
def test_the_url_goes_out_as_it_is(raw, same, path):
    site = raw()
    request = {"url": site.url(path, "Shop.test")}
    assert same(site, request | {"meta": {"verbatim_url": path.isascii()}}, request).response["status"] == 200


@pytest.mark.parametrize(
    "arguments",
    [
        {
            "headers": {
                "z": "1",
                "dnt": "1",
                "User-Agent": "me",
                "A": ["2", "1"],
                "Accept": "x",
                "Cookie": "a",
            }
        },
        {"headers": {"A": "1", "Host": "other.test", "B": None, "Cookie": ["a=1", "b=2"]}},
        {"headers": {"A": "one\r\nInjected: two", "B": b"\xff\t ", "C": " padded", "Authorization": "x"}},
        {"headers": {"A": "", "B": "1"}},
        {"headers": {"Accept-Encoding": "gzip", "TE": "trailers", "Range": "bytes=0-1"}},
        {"method": "POST"},
        {"method": "PUT"},
        {"method": "PATCH"},
        {"method": "DELETE", "body": b"a"},
        {"method": "GET", "body": b"a\0b"},
        {"method": "POST", "body": b"a=1", "headers": {"A": "1", "Content-Type": "text/plain"}},
        {"method": "POST", "body": b"\0\xff" * 1_000_000},
        {"meta": {"bindaddress": "127.0.0.2"}},
        {"meta": {"bindaddress": ("127.0.0.3", 0)}},
    ],
    ids=lambda arguments: str(arguments)[:60],
)
def test_a_request_goes_out_byte_for_byte_and_leaves_no_trace_in_the_next(raw, same, arguments):
    site = raw()
    assert same(site, {"url": site.url(), **arguments}, {"url": site.url()}).response["body"] == b"ok"


@pytest.mark.parametrize(
    "arguments",
    [
        {"headers": {"Content-Length": "0"}},
        {"headers": {"Expect": "100-continue"}},
        {"headers": {"A": "a\0b"}},
        {"headers": {"Host": ["a", "b"]}},
        {"method": "GET / HTTP/1.1\r\nA:"},
        {"url": "http://user:password@shop.example/"},
        {"url": "http://shop..example/"},
        {"url": "ftp://shop.example/"},
    ],
    ids=str,
)
def test_an_unusual_request_is_left_to_scrapy(raw, same, arguments):
    site = raw()
    same(site, {"url": site.url()} | arguments, is_left=True)


def test_connection_is_the_one_header_that_libcurl_moves(raw, clients):
    site = raw()
    clients.download("fast", {"url": site.url(), "headers": {"Connection": "keep-alive", "Host": "a"}})
    assert site.requests == [b"GET / HTTP/1.1\r\nHost: a\r\nConnection: keep-alive\r\n\r\n"]


ANSWERS = {
    "repeats": [HEAD + b"set-cookie: a=1\r\nETAG:x \r\nSet-Cookie: b=2\r\nE:\r\nContent-Length: 0\r\n\r\n"],
    "hop by hop": [HEAD + b"Connection: keep-alive\r\nKeep-Alive: 5\r\nUpgrade: h2\r\n" + OK[len(HEAD) :]],
    "folded": [HEAD + b"A: one\r\n two\r\n" + OK[len(HEAD) :]],
    "bare line feeds": [b"HTTP/1.1 200\nA: \xff\nContent-Length: 1\n\na"],
    "long header": [HEAD + b"A: " + b"a" * 15_000 + b"\r\n" + OK[len(HEAD) :]],
    "two lengths": [HEAD + b"Content-Length: 02\r\n" + OK[len(HEAD) :]],
    "chunks and a trailer": [CHUNKED, b"1\r\na\r\n", b"2;x\r\nbc\r\n0\r\nT: 1\r\n\r\n"],
    "no space after the status": [OK.replace(b"200 ", b"200")],
    "a blank line first": [b"\r\n" + OK],
    "chunks and a length": [HEAD + b"Content-Length: 9\r\n" + CHUNKED[len(HEAD) :] + b"1\r\na\r\n0\r\n\r\n"],
    "no length": [b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<p>", CLOSE],
    "early hints": [b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n", OK],
    "zipped": [HEAD + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(ZIPPED) + ZIPPED],
    "redirect": [b"HTTP/1.1 302 Found\r\nLocation: /there\r\nContent-Length: 1\r\n\r\na"],
    "challenge": [b"HTTP/1.1 401 No\r\nWWW-Authenticate: Basic\r\nContent-Length: 1\r\n\r\na"],
    "no content": [b"HTTP/1.1 204 No Content\r\n\r\n"],
    "not modified": [b"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n"],
    "status 999": [b"HTTP/1.1 999 Denied\r\nContent-Length: 0\r\n\r\n"],
    "cut short": [HEAD + b"Content-Length: 9\r\n\r\nabc", CLOSE],
    "cut in a chunk": [CHUNKED + b"1\r\na\r\n", CLOSE],
    "cut in the head": [HEAD + b"A: 1\r\n", CLOSE],
    "nothing": [CLOSE],
}


@pytest.mark.parametrize("name", ANSWERS)
@pytest.mark.parametrize("is_secure", [False, True])
def test_an_answer_gives_the_same_response_or_exception(raw, same, files, name, is_secure):
    site = raw(ANSWERS[name], tls(files) if is_secure else None)
    same(site, {"url": site.url()}, {"url": site.url(), "meta": {"download_fail_on_dataloss": False}})


@pytest.mark.parametrize(
    "answer",
    [
        HEAD + b"No colon\r\n" + OK[len(HEAD) :],
        HEAD + b"A: a\0b\r\n" + OK[len(HEAD) :],
        OK.replace(b"1.1", b"1.2"),
        b"Not HTTP at all\r\n\r\n",
    ],
)
def test_an_answer_that_libcurl_refuses_is_fetched_again_by_scrapy_unless_that_could_do_harm(
    raw, same, clients, answer
):
    site = raw([answer, CLOSE])
    same(site, {"url": site.url()}, is_left=True)
    (posted,) = clients.download("fast", {"url": site.url(), "method": "POST"})
    assert posted.error is exceptions.DownloadFailedError
    assert [request.split()[0] for request in site.requests] == [b"GET", b"GET", b"POST"]


def test_a_malformed_trailer_loses_no_page(raw, clients):
    site = raw([CHUNKED + b"1\r\na\r\n0\r\nNo colon\r\n\r\n"])
    (expected,), (outcome,) = (clients.download(client, {"url": site.url()}) for client in ("scrapy", "fast"))
    assert outcome.response == expected.response and outcome.response["body"] == b"a"


def test_such_a_site_is_not_asked_twice_for_every_page(raw, clients):
    site = raw([HEAD + b"No colon\r\n" + OK[len(HEAD) :]])
    outcomes = clients.download("fast", *[{"url": site.url()}] * 5)
    assert ([outcome.response["body"] for outcome in outcomes], len(site.requests)) == ([b"ok"] * 5, 6)


def test_libcurl_takes_longer_headers_than_scrapy(raw, clients):
    def errors(size):
        request = {"url": raw([HEAD + b"A: " + b"a" * size + b"\r\n" + OK[len(HEAD) :]]).url()}
        return [clients.download(client, request)[0].error for client in ("scrapy", "fast")]

    assert errors(17_000) == errors(100_000) == [exceptions.DownloadFailedError, None]
    assert errors(110_000) == [exceptions.DownloadFailedError] * 2


def test_libcurl_reads_a_malformed_answer_that_scrapy_refuses(raw, clients):
    request = {"url": raw([HEAD + b"A B: one\r\n\t two\r\n" + OK[len(HEAD) :]]).url()}
    (refused,), (read,) = (clients.download(client, request) for client in ("scrapy", "fast"))
    assert refused.error is exceptions.DownloadFailedError
    assert (b"A B", [b"one two"]) in read.response["headers"]


def test_the_answer_to_head_keeps_its_length(raw, same):
    site = raw([HEAD + b"A: 1\r\nContent-Length: 9\r\n\r\n"])
    same(site, {"url": site.url(), "method": "HEAD", "meta": {"download_maxsize": 1}})


@pytest.mark.parametrize(("method", "times"), [("GET", 2), ("POST", 1)])
def test_only_a_harmless_request_is_sent_again_when_a_kept_connection_dies(raw, same, method, times):
    site = raw(lambda request: [CLOSE] if b"/dies" in request else [OK])
    outcome = same(site, {"url": site.url()}, {"url": site.url("/dies"), "method": method})
    assert (outcome.error, len(site.requests)) == (exceptions.DownloadFailedError, 1 + times)


@pytest.mark.parametrize("answer", [OK, CHUNKED + b"2\r\nok\r\n0\r\n\r\n"])
@pytest.mark.parametrize("limit", ["maxsize", "warnsize"])
@pytest.mark.parametrize("size", [1, 2])
def test_size_limits(raw, same, answer, limit, size):
    site = raw([answer])
    by_setting = same(site, {"url": site.url()}, settings={f"DOWNLOAD_{limit.upper()}": size})
    site.requests.clear(), site.peers.clear()
    assert same(site, {"url": site.url(), "meta": {f"download_{limit}": size}}) == by_setting
    assert len(by_setting.warnings) == (size == 1)


@pytest.mark.parametrize("signal", ["headers_received", "bytes_received"])
@pytest.mark.parametrize("fails", [False, True])
def test_a_signal_handler_stops_a_download(raw, clients, signal, fails):
    site = raw([HEAD + b"Content-Length: 9\r\n\r\nabc"])
    (expected,), (outcome,) = (
        clients.download(client, {"url": site.url()}, stop=(signal, fails)) for client in ("scrapy", "fast")
    )
    expected.response["ip_address"] = outcome.response["ip_address"]  # Scrapy's has none before the body.
    assert outcome == expected and outcome.response["flags"] == ["download_stopped"]


@pytest.mark.parametrize(
    ("host", "answer"), [("127.0.0.1", []), ("127.0.0.1", [CHUNKED + b"1\r\na\r\n"]), ("slow.test", [OK])]
)
def test_a_download_times_out_at_any_stage(raw, clients, host, answer):
    url = raw(answer).url(host=host)
    (outcome,) = clients.download("fast", {"url": url, "meta": BRIEFLY})
    assert outcome.error is exceptions.DownloadTimeoutError
    assert outcome.message == f"Getting {url} took longer than 0.2 seconds."


@pytest.mark.parametrize("host", ["-shop.test", "a_b.test", "xn--i-7iq.test", "1.test"])
def test_the_projects_resolver_is_asked_for_any_name(raw, same, host):
    site = raw()
    same(site, {"url": site.url(host=host)})


def test_a_cancelled_download_closes_its_connection_and_disturbs_no_other(raw, clients):
    silent, site = raw([]), raw()
    cancelled = {"url": silent.url(), "meta": {"cancel_after": 0.05}}
    before, *_, last, after = clients.download(
        "fast", {"url": site.url()}, *[cancelled] * 3, {"url": site.url()}
    )
    assert (last.error, after, after.sockets) == (TimeoutError, before, before.sockets)


def test_a_host_that_cannot_be_reached(raw, same, dead_port):
    dead = f"http://127.0.0.1:{dead_port}"
    assert same(raw(), {"url": dead}).error is exceptions.DownloadConnectionRefusedError
    assert same(raw(), {"url": "http://shop.example/"}).error is exceptions.CannotResolveHostError
    for url in ("http://shop.example/", "https://shop.example/"):
        outcome = same(raw(), {"url": url, "meta": {"proxy": dead}})
        assert outcome.error is exceptions.DownloadConnectionRefusedError


def through(proxy, url, credentials):
    headers = {"Proxy-Authorization": credentials, "User-Agent": "me"}
    return {"url": url, "headers": headers, "meta": {"proxy": proxy.url("", "proxy.test")}}


def test_a_proxy_gets_the_whole_url_and_the_credentials(raw, same):
    proxy = raw()
    same(proxy, through(proxy, "http://shop.example/a/../b?#c", "Basic YTpi"))
    assert b"Basic YTpi" in proxy.requests[0]


def test_a_tunnel_keeps_the_credentials_from_the_site_and_serves_only_its_own(raw, same, files):
    proxy = raw(tunnel=tls(files))
    users = [None, "Basic YTpi", "Bearer other", "Basic YTpi", None]
    outcome = same(proxy, *(through(proxy, "https://shop.example/", user) for user in users))
    assert outcome.response["certificate"] == files.certificate.read_bytes()
    assert [one[:3] for one in proxy.requests] == [b"CON", b"GET"] * 3 + [b"GET"] * 2
    assert proxy.connections[-2:] == [proxy.connections[2], proxy.connections[0]]
    assert not any(b"Proxy" in one for one in proxy.requests if one.startswith(b"GET"))


def test_the_proxys_answer_is_not_taken_for_the_sites_when_a_kept_tunnel_dies(raw, clients, files):
    proxy = raw(lambda _: [CLOSE] if len(proxy.requests) == 3 else [OK], tunnel=tls(files))
    first, second = clients.download("fast", *[through(proxy, "https://shop.example/", None)] * 2)
    assert second == first and first.response["body"] == b"ok"
    assert [one[:3] for one in proxy.requests] == [b"CON", b"GET", b"GET", b"CON", b"GET"]


@pytest.mark.parametrize("status", [b"407 Who are you", b"503 Busy"])
def test_a_refused_tunnel_is_a_tunnel_error_without_the_credentials(raw, same, status):
    proxy = raw([b"HTTP/1.1 %b\r\nProxy-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n" % status])
    outcome = same(proxy, through(proxy, "https://shop.example/", "Basic YTpi"))
    assert outcome.error is TunnelError and status[4:].decode() in outcome.message
    assert "YTpi" not in outcome.message


def test_certificates_are_verified_on_request(raw, same, files, tmp_path):
    verifying = {"settings": {"DOWNLOAD_VERIFY_CERTIFICATES": True}}
    good, unknown = raw(context=tls(files)), raw(context=tls(certificates.issue(tmp_path)))
    assert same(good, {"url": good.url()}, **verifying).response
    assert same(good, {"url": good.url(host="other.test")}, is_left=True, **verifying).error
    assert same(unknown, {"url": unknown.url()}, is_left=True, **verifying).error
    assert not good.requests and not unknown.requests


@pytest.mark.parametrize(
    "settings",
    [
        {"DOWNLOAD_TLS_MIN_VERSION": "TLSv1.3"},
        {"DOWNLOADER_CLIENT_TLS_CIPHERS": "ECDHE-RSA-AES128-GCM-SHA256"},
    ],
)
def test_the_settings_narrow_tls(raw, same, files, settings):
    (context := tls(files)).maximum_version = 0x303  # TLS 1.2
    site = raw(context=context)
    assert same(site, {"url": site.url()}, settings=settings, is_left=True).error
    assert same(site, {"url": site.url()}).response


@pytest.mark.slow
def test_tls_keys_are_logged_on_request(raw, files, tmp_path, cleanup):
    cleanup((clients := Clients({"SSLKEYLOGFILE": str(tmp_path / "keys")})).close)
    (outcome,) = clients.download("fast", {"url": raw(context=tls(files)).url()})
    assert not outcome.is_left_to_scrapy and "CLIENT_TRAFFIC_SECRET_0" in (tmp_path / "keys").read_text()


def test_a_broad_crawl_keeps_a_bounded_number_of_connections(raw, clients):
    site = raw()
    outcomes = clients.download("fast", *({"url": site.url(host=f"{n}.test")} for n in range(200)))
    assert {outcome.response["status"] for outcome in outcomes} == {200}
    assert outcomes[-1].sockets - outcomes[0].sockets <= 64


def hello(peer, stream):
    peer.send_headers(stream, [(":status", "200"), ("set-cookie", "a=1"), ("set-cookie", "b=2")])
    peer.send_data(stream, b"hello", end_stream=True)


def test_http2(raw, clients, files):
    site = raw(hello, files, kind=Http2Site)
    request = {"url": site.url("//a/b"), "method": "POST", "body": "x", "headers": {"B": "1", "A": "2"}}
    for outcome in clients.download("fast", request, request):
        response = outcome.response
        assert (response["protocol"], response["body"], response["flags"]) == ("h2", b"hello", [])
        assert response["headers"] == [(b"Set-Cookie", [b"a=1", b"b=2"])]
        assert response["certificate"] == files.certificate.read_bytes()
    pseudo = {b":method": b"POST", b":scheme": b"https", b":authority": b"127.0.0.1:%d" % site.port}
    others = {b":path": b"//a/b", b"content-length": b"1", b"b": b"1", b"a": b"2"}
    assert site.requests == [(list((pseudo | others).items()), b"x")] * 2
    assert site.connections == [0, 0]


def test_downloads_that_share_an_http2_connection_all_have_its_certificate(raw, clients, files):
    site = raw(hello, files, kind=Http2Site)
    outcomes = clients.download("fast", *[{"url": site.url()}] * 20, at_once=True)
    assert {outcome.response["certificate"] for outcome in outcomes} == {files.certificate.read_bytes()}


def test_an_http2_stream_that_is_cut_short_is_data_loss(raw, clients, files):
    def cut(peer, stream):
        peer.send_headers(stream, [(":status", "200")])
        peer.send_data(stream, b"hel")
        peer.reset_stream(stream, 2)

    (outcome,) = clients.download("fast", {"url": raw(cut, files, kind=Http2Site).url()})
    assert outcome.error is exceptions.ResponseDataLossError


def test_a_site_whose_http2_is_broken_is_left_to_scrapy(raw, clients, files):
    site = raw(lambda peer, stream: peer.reset_stream(stream, 1), files, kind=Http2Site)
    (outcome,) = clients.download("fast", {"url": site.url()})
    assert (outcome.response["protocol"], outcome.is_left_to_scrapy) == ("HTTP/1.1", True)
