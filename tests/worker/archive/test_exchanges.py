"""What is masked in an exchange, what is left alone, and that a masked request is still found."""

import gzip
import zlib
from types import SimpleNamespace

import brotli
import pytest
from scrapy import Request, Spider
from scrapy.http import HtmlResponse, Response
from scrapy.settings import Settings

from crawlfleet_store.archive import records
from crawlfleet_store.compression import compress
from crawlfleet_worker.archive.exchanges import Exchanges, response_of
from crawlfleet_worker.runtime.errors import FatalError

URL, SECRET = "https://a.test/x", "Zx81-kq47-Lm02"


def exchanges(settings=None, **attributes):
    return Exchanges(SimpleNamespace(settings=Settings(settings), spider=Spider("test", **attributes)))


def post(body, **options):
    return Request(URL, method="POST", body=body, **options)


def stored(request, response=None, maker=None):
    key, exchange = (maker or exchanges()).exchange_of(request, response or Response(request.url))
    return key, records.decode(*records.encode(exchange, **key._asdict(), run=1))


@pytest.mark.parametrize(
    "make",
    [
        lambda secret: post(f"user%5Bname%5D=ann&user%5Bpassword%5D={secret}&go=1"),
        lambda secret: post(f"ctl00%24txtPass={secret}&csrfmiddlewaretoken={secret}"),
        lambda secret: post(f'{{"login": {{"user": "ann", "passWord": "\\"{secret}"}}}}'),
        lambda secret: post(f'{{"query": "mutation {{ login(password: \\"{secret}\\") }}"}}'),
        lambda secret: post(f'<a><wsse:Password Type="text">{secret}</wsse:Password></a>'),
        lambda secret: post(f'--b\r\nContent-Disposition: form-data; name="pwd"\r\n\r\n{secret}\r\n--b--'),
        lambda secret: Request(f"{URL}?apiKey={secret}&page=2"),
        lambda secret: Request(f"{URL};jsessionid={secret}?page=2"),
        lambda secret: Request(f"https://ann:{secret}@a.test/x"),
        lambda secret: Request(URL, headers={"Referer": f"{URL}?access_token={secret}"}),
        lambda secret: Request(URL, headers={"Ocp-Apim-Subscription-Key": secret, "Authorization": secret}),
        lambda secret: Request(URL, headers={"Cookie": f"a=1; {secret}; b={secret}"}),
        lambda secret: Request(f"{URL}/{secret}", headers={"Cookie": f"PHPSESSID={secret}"}),
    ],
)
def test_a_request_is_stored_without_its_secret_and_found_with_any_other(make):
    key, exchange = stored(make(SECRET))

    assert SECRET not in repr(exchange)
    assert key == exchanges().key_of(make("another-secret-7"))


def test_a_setting_or_an_attribute_is_masked_under_any_name():
    def request(key, password):
        return Request(f"{URL}/{key}", method="POST", body=f"p={password}&kind=password&role=guest")

    settings = {"SHOP_API_KEY": SECRET, "PASSWORD_FIELD": "password"}
    key, exchange = stored(request(SECRET, "hunter2"), maker=exchanges(settings, password="hunter2"))

    assert (exchange.url, exchange.request_body) == (
        f"{URL}/REDACTED",
        b"p=REDACTED&kind=password&role=guest",
    )
    other = exchanges({"SHOP_API_KEY": "dummy-key-1"}, password="dummy")
    assert key == other.key_of(request("dummy-key-1", "dummy"))


@pytest.mark.parametrize(
    ("value", "is_masked"),
    [
        ("AIzaSyD-9tSrke72PouQMnMX-a7eZSW0jkFMBWY", True),
        ("0b5f8c1e-3d2a-4c6b-9e7f-1a2b3c4d5e6f", True),
        ("price", False),
        ("shoes-2024-summer-sale", False),
        ("recommendations_by_2", False),
        ("20240101123000123", False),
    ],
)
def test_a_setting_that_ends_in_key_is_masked_if_its_value_looks_like_one(value, is_masked):
    request = Request(f"{URL}?key={value}")
    kept = {"SHOP_KEY": value, "FLEET_ARCHIVE_SECRETS": {"shop_key": False}}

    for maker in exchanges({"SHOP_KEY": value}), exchanges(key=value):
        assert stored(request, maker=maker)[1].url == (f"{URL}?key=REDACTED" if is_masked else request.url)
    assert stored(request, maker=exchanges(kept))[1].url == request.url


def test_requests_for_different_pages_stay_apart():
    names = ["token", "key", "session_id", "page_token", "nextToken", "passengers", "author", "compass"]
    requests = [Request(f"{URL}?{name}={value}") for name in names for value in "12"]
    requests += [post(f'{{"{name}": "{value}"}}') for name in names for value in "12"]
    requests += [Request(URL, headers={"X-Page": value}) for value in "12"]
    requests += [Request(URL, meta={"cookiejar": 1}), Request(URL, meta={"retry_times": 1}), Request(URL)]

    assert len(set(map(exchanges().key_of, requests))) == len(requests)


def test_a_page_keeps_text_that_only_looks_like_a_secret():
    cookies = "last_viewed=product-12345-blue; session_city=San-Francisco-1; sid=1"
    headers = {"X-Next-Page-Token": "cursor-123456789", "X-Session-Expires": "2026-01-01T00:00:00Z"}
    body = b'<input type="password"> product-12345-blue San-Francisco-1 cursor-123456789 2026-01-01T00:00:00Z'
    response = HtmlResponse(URL, headers=headers, body=body)

    _, exchange = stored(post("password=password", headers={"Cookie": cookies}), response)

    assert (exchange.body, {name.decode(): value.decode() for name, value in exchange.headers}) == (
        body,
        headers,
    )


@pytest.mark.parametrize(
    ("coding", "pack"),
    [
        ("gzip", lambda body: gzip.compress(body[:9]) + gzip.compress(body[9:]) + b"rubbish"),
        ("deflate", zlib.compress),
        ("deflate", lambda body: zlib.compress(body, wbits=-15)),
        ("br", brotli.compress),
        ("zstd, gzip", lambda body: gzip.compress(compress(body))),
    ],
)
def test_a_secret_is_found_in_a_compressed_page(coding, pack):
    request = Request(URL, headers={"Authorization": f"Bearer {SECRET}"})
    headers = {"Content-Encoding": coding, "Content-Type": "text/html"}

    _, exchange = stored(request, Response(URL, headers=headers, body=pack(f"<p>{SECRET}</p>".encode())))
    _, plain = stored(request, Response(URL, headers=headers, body=pack(b"<p>No secret</p>")))

    assert response_of(exchange, request).css("p::text").get() == "REDACTED"
    assert (plain.body[-9:], dict(plain.headers)[b"Content-Encoding"]) == (
        pack(b"<p>No secret</p>")[-9:],
        coding.encode(),
    )


def test_a_response_comes_back_as_the_browser_gave_it():
    headers = {
        "Content-Type": "text/html; charset=latin-1",
        "Set-Cookie": f"a={SECRET}; Secure\nb={SECRET}\nc=",
    }
    given = HtmlResponse(f"{URL}/y", body="<p>é", encoding="utf-8", headers=headers, flags=["playwright"])

    response = response_of(stored(Request(URL), given)[1], Request(URL))

    assert (type(response), response.url, response.text) == (HtmlResponse, given.url, "<p>é")
    assert response.headers.getlist("Set-Cookie") == [b"a=REDACTED; Secure", b"b=REDACTED", b"c="]


def test_the_user_names_other_secrets_and_exceptions():
    maker = exchanges({"FLEET_ARCHIVE_SECRETS": '{"PIN": true, "currency": false, "x-page": false}'})
    request = post("pin=1234", headers={"Cookie": "currency=EUR; a=b", "X-Page": "2", "X-Other": "3"})

    _, exchange = stored(request, maker=maker)

    assert exchange.request_body == b"pin=REDACTED"
    assert [value for _, value in exchange.request_headers[1:4]] == [
        b"currency=EUR; a=REDACTED",
        b"2",
        b"REDACTED",
    ]
    for wrong in ("pin", ["pin"], {"pin": "yes"}):
        with pytest.raises(FatalError, match="FLEET_ARCHIVE_SECRETS must say"):
            exchanges({"FLEET_ARCHIVE_SECRETS": wrong})


def test_a_header_that_comes_twice_keeps_both_values():
    given = Response(URL, headers={"Vary": ["Accept", "Origin"], "X-Empty": ""})
    assert response_of(stored(Request(URL), given)[1], Request(URL)).headers == given.headers
