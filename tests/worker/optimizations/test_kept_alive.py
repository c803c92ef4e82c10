"""Whatever a site answers, the spider and the site see the same with the speed-ups as without them."""

import gzip
import random
import re
import socket
import socketserver
import ssl
import threading
import time
from contextlib import suppress
from itertools import count

import pytest

from kit import certificates

CASES = 130
SPIDER = """
    import scrapy
    from crawlfleet_worker.optimizations import kept_alive

    make_response = kept_alive._Exchange._response

    def mark(exchange, body):
        exchange._request.meta["is_quick"] = True
        return make_response(exchange, body)

    kept_alive._Exchange._response = mark

    class Test(scrapy.Spider):
        name = "test"

        def parse(self, response):
            yield self.warm_up(0)

        def warm_up(self, number):
            url = f"{self.start_urls[0]}warm/{number}"
            return scrapy.Request(url, self.ask, errback=self.ask, cb_kwargs={"number": number})

        def ask(self, outcome, **_):
            if (number := outcome.request.cb_kwargs["number"]) < len(REQUESTS):
                (tail, arguments), place = REQUESTS[number], {"number": number}
                url = f"{self.start_urls[0]}case/{number}{tail}"
                yield scrapy.Request(url, self.got, errback=self.lost, cb_kwargs=place, **arguments)

        def got(self, response, number):
            certificate = response.certificate and response.certificate.digest().decode()
            seen = [type(response), response.url, response.status, response.headers, response.body]
            seen += [response.flags, response.protocol, response.ip_address, certificate]
            yield self.item(response.request, seen)
            yield self.warm_up(number + 1)

        def lost(self, failure):
            yield self.item(failure.request, [failure.type, str(failure.value)])
            yield self.warm_up(failure.request.cb_kwargs["number"] + 1)

        def item(self, request, seen):
            is_quick = request.meta.pop("is_quick", False)
            return {"seen": repr([*seen, sorted(request.meta)]), "is_quick": is_quick}
"""
SETTINGS = {
    "RETRY_ENABLED": False,
    "REDIRECT_ENABLED": False,
    "HTTPERROR_ALLOW_ALL": True,
    "ROBOTSTXT_OBEY": False,
    "DOWNLOAD_DELAY": 0,
    "AUTOTHROTTLE_ENABLED": False,
}


def mostly(chance, usual, *odd):
    return chance.choice(odd) if chance.random() < 0.12 else usual


def random_request(chance):
    tail = chance.choice(
        ["", "/a.html", "?a=1&b=%20", "//x/", mostly(chance, "", "?", ";", ";p?q", "#f", "/é")]
    )
    headers = chance.choice([{}, {"etag": ["1", "2"], "dnt": "1"}, {"X-Empty": "", "Accept": None}])
    headers = mostly(chance, headers, {"Host": "a.test"}, {"X-Lines": "a\r\nb\nc"}, {"Bad Name": "x"})
    meta = mostly(chance, {}, {"download_maxsize": 40}, {"download_warnsize": 9}, {"download_maxsize": 0})
    meta |= mostly(chance, {}, {"download_fail_on_dataloss": False})
    return tail, {"headers": headers, "meta": meta, "method": mostly(chance, "GET", "HEAD", "POST")}


def random_answer(chance):
    """The pieces to send, and what the site does then."""
    status = chance.choice([b"HTTP/1.1 200 OK", b"HTTP/1.1 404 Not Found", b"HTTP/1.1 301"])
    early_hints = b"HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\nHTTP/1.1 200 OK"
    status = mostly(chance, status, b"HTTP/1.0 200 OK", b"HTTP/1.1 304 Same", b"nonsense", early_hints)
    usual = [b"Content-Type: text/html", b"etag:  a ", b"X-A: 1", b"x-a: 2", b"X_b9c:", b"X-Latin: \xe9\x0c"]
    usual += [b"Connection: keep-alive", b"Keep-Alive: timeout=5", b"TE: x", b"Set-Cookie: a=1; Path=/"]
    odd = [
        b" folded",
        b"no colon",
        b"Bad Name: x",
        b"X-Long: " + b"x" * 9000,
        b"X-Bare: a\nX-B: b",
        b"X: a\rb",
    ]
    lines = [*chance.sample(usual, 5), mostly(chance, b"Date: now", *odd, b"Connection: close")]
    body = chance.choice([b"", b"<html>text</html>", chance.randbytes(50), b"x" * 70_000])
    if chance.random() < 0.3:
        body, lines = gzip.compress(body, mtime=0), [*lines, b"Content-Encoding: gzip"]
    if chance.random() < 0.5:
        length = b"Content-Length: %d" % len(body)
        lines += mostly(
            chance, [length], [length, length], [b"content-length: x"], [length.replace(b" ", b" 0")]
        )
    else:
        lines.append(mostly(chance, b"Transfer-Encoding: chunked", b"transfer-encoding: Chunked"))
        chunks = b"".join(b"%x\r\n%b\r\n" % (len(one), one) for one in (body[:7], body[7:]) if one)
        body = chunks + mostly(chance, b"0\r\n\r\n", b"0;x=y\r\nTrailer: 1\r\n\r\n", b"zz\r\n\r\n")
    head = b"\r\n".join([status, *lines, b"", b""])
    whole = head + (b"" if b" 304 " in status else body)
    if then := mostly(chance, None, "close", "close", "stall"):
        whole = whole[: chance.choice([0, 20, len(head), len(whole) - 1])]
    cuts = sorted(chance.sample(range(len(whole) + 1), min(len(whole), chance.choice([0, 0, 2]))))
    return [whole[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)], then


class RawSite(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, answers, tls):
        super().__init__(("127.0.0.1", 0), None)
        self.answers, self.tls, self.log, self.connections = answers, tls, [], count()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, connection, _):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        with (
            suppress(OSError),
            self.tls.wrap_socket(connection, True) if self.tls else connection as connection,
        ):
            uses = count()
            while request := connection.recv(65536):
                is_reused = bool(next(uses))
                if not (case := re.match(rb"\w+ /case/(\d+)", request)):
                    connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
                    continue
                self.log.append((request, is_reused))
                pieces, then = self.answers[int(case[1])]
                for piece in pieces:
                    time.sleep(0.002)
                    connection.sendall(piece)
                if then == "close":
                    return


def random_cases(seed):
    chance, requests, answers = random.Random(seed), [], []
    for _ in range(CASES):
        (tail, arguments), (pieces, then) = random_request(chance), random_answer(chance)
        if arguments["method"] == "HEAD":
            pieces, then = [b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n"], None
        if then == "stall":
            arguments["meta"]["download_timeout"] = 0.5
        requests.append((tail, arguments))
        answers.append((pieces, then))
    return requests, answers


@pytest.mark.parametrize(
    ("scheme", "seed"),
    [
        ("https", 0),
        *(pytest.param(one, n, marks=pytest.mark.slow) for one in ("http", "https") for n in (1, 2, 3)),
    ],
)
def test_a_random_exchange_goes_as_with_scrapys_own_client(start_fleet, cleanup, tmp_path, scheme, seed):
    requests, answers = random_cases(seed)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificates.issue(tmp_path)[1:])
    site = RawSite(answers, tls if scheme == "https" else None)
    cleanup(site.server_close)
    cleanup(site.shutdown)

    def crawl(speedups):
        fleet = start_fleet(
            code=f"{SPIDER}\n    REQUESTS = {requests!r}",
            startUrls=[f"{scheme}://127.0.0.1:{site.server_address[1]}/"],
            settings=SETTINGS | {"FLEET_SPEEDUPS": speedups},
        ).finish()
        log, site.log = site.log, []
        return fleet.items, log

    (stock, stock_log), (quick, quick_log) = crawl(False), crawl(True)

    assert len(stock) == CASES
    assert [item["seen"] for item in quick] == [item["seen"] for item in stock]
    assert quick_log == stock_log
    assert sum(item["is_quick"] for item in quick) > CASES / 4
    assert not any(item["is_quick"] for item in stock)
