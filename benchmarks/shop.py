"""A shop's pages as they are on the web: over TLS, in gzip, with a cookie and a dozen headers.

A page has 57 KB and 120 links, of which 100 are the menu that every page repeats.
"""

import gzip
import random
import ssl
from datetime import UTC, datetime, timedelta
from functools import cache
from ipaddress import ip_address
from tempfile import NamedTemporaryFile

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

MENU_LINKS, PRODUCT_LINKS, REVIEWS = 100, 20, 330
FEWEST_PAGES = 1 + MENU_LINKS + PRODUCT_LINKS
FIELDS = {  # For the built-in spider and the bare loop. The other spiders spell them out.
    "name": "h1.name::text",
    "price": "span.price::text",
    "sku": "#sku::text",
    "description": "div.desc p::text",
}
HEADERS = (
    "Content-Encoding: gzip\r\nSet-Cookie: sessionid=7f3a9c51e08b4d26a1c5; Path=/; HttpOnly\r\n"
    + "".join(f"X-Header-{number}: some value of a usual length {number}\r\n" for number in range(9))
)


def path_of(page: int) -> str:
    return f"/p/{page}?ref=menu&cat={page}" if 0 < page <= MENU_LINKS else f"/p/{page}"


def item_at(path: str) -> dict[str, str]:
    page = path.removeprefix("/p/").partition("?")[0]
    return {
        "name": f"Item {page}",
        "price": f"{page}.5",
        "sku": f"S{page}",
        "description": f"Words on item {page}",
    }


@cache
def page_at(path: str, pages: int) -> bytes | None:
    """Compressed. Each page is the child of one other in a tree, and has random links besides."""
    name = path.removeprefix("/p/").partition("?")[0]
    if not name.isdigit() or (page := int(name)) >= pages:
        return None
    chance = random.Random(page)
    products = [child for child in (2 * page + 1, 2 * page + 2) if child < pages]
    products += chance.sample(range(MENU_LINKS + 1, pages), PRODUCT_LINKS - len(products))
    menu = "".join(
        f'<li class="nav-item"><a class="nav-link" href="{_href(one)}">Category {one}</a></li>'
        for one in range(1, MENU_LINKS + 1)
    )
    cards = "".join(
        f'<div class="card col-3"><a href="{_href(one)}"><img src="/i/{one}.jpg" alt="x"></a>'
        f'<span class="p">{one}.99</span></div>'
        for one in products
    )
    reviews = "".join(
        f'<div class="row r{one}"><p class="t">Review {chance.random()} <b>good</b> value, '
        f"{chance.random()} would buy it again some day.</p></div>"
        for one in range(REVIEWS)
    )
    text = (
        f'<!doctype html><html><head><meta charset="utf-8"><title>Page {page}</title></head><body>'
        f'<ul>{menu}</ul><h1 class="name">Item {page}</h1><span class="price">{page}.5</span>'
        f'<span id="sku">S{page}</span><div class="desc"><p>Words on item {page}</p></div>'
        f"{cards}{reviews}</body></html>"
    )
    return gzip.compress(text.encode(), 1)


def tls() -> ssl.SSLContext:
    """With a new certificate for 127.0.0.1, which nobody has signed. Scrapy does not ask for more."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=shop")
    now, day = datetime.now(UTC), timedelta(days=1)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    pem, context = serialization.Encoding.PEM, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with NamedTemporaryFile(buffering=0) as file:
        file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        file.write(draft.sign(key, hashes.SHA256()).public_bytes(pem))
        context.load_cert_chain(file.name)
    return context


def _href(page: int) -> str:
    return path_of(page).replace("&", "&amp;")
