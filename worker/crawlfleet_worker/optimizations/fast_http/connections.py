"""libcurl's pool of connections, and the settings that they are made with."""

import ssl
from functools import cached_property
from typing import Any

import pycurl
from OpenSSL import crypto
from scrapy.settings import BaseSettings
from scrapy.utils.datatypes import LocalCache
from twisted.internet import ssl as twisted_ssl

from .outgoing import Options

Route = tuple[str, str, int]  # A site's origin, and the host and port by which it is reached.

_LEAST_KEPT = 64
_IDLE_SECONDS = 240  # As in Twisted's pool.
_TLS_VERSIONS = {
    None: (pycurl.SSLVERSION_DEFAULT, 0),
    "TLSv1.0": (pycurl.SSLVERSION_TLSv1_0, pycurl.SSLVERSION_MAX_TLSv1_0),
    "TLSv1.1": (pycurl.SSLVERSION_TLSv1_1, pycurl.SSLVERSION_MAX_TLSv1_1),
    "TLSv1.2": (pycurl.SSLVERSION_TLSv1_2, pycurl.SSLVERSION_MAX_TLSv1_2),
    "TLSv1.3": (pycurl.SSLVERSION_TLSv1_3, pycurl.SSLVERSION_MAX_TLSv1_3),
}
_ALWAYS: Options = {
    pycurl.USERAGENT: "",
    pycurl.HTTP_CONTENT_DECODING: False,
    pycurl.NOSIGNAL: True,
    pycurl.MAXAGE_CONN: _IDLE_SECONDS,
    # The environment's proxies are for Scrapy's middleware to apply.
    pycurl.PROXY: "",
    pycurl.NOPROXY: "",
    # A resumed session would show a site that requests through different proxies come from one client.
    pycurl.SSL_SESSIONID_CACHE: False,
    pycurl.OPT_CERTINFO: True,
}


class Pool:
    def __init__(self, settings: BaseSettings) -> None:
        size = max(_LEAST_KEPT, 2 * settings.getint("CONCURRENT_REQUESTS"))
        self._options = _ALWAYS | _tls_options(settings)
        # libcurl shows a certificate only to the download that opens the connection.
        self.certificates: LocalCache[Route, Certificate] = LocalCache(8 * size)
        self.left_until: LocalCache[Route, float] = LocalCache(8 * size)  # To Scrapy's client.
        self.multi = pycurl.AsyncCurlMulti()
        self.multi.setopt(pycurl.M_MAXCONNECTS, size)

    def handle(self, options: Options) -> pycurl.Curl:
        """Each download has a new one, so nothing carries over from another, such as a proxy's password."""
        curl = pycurl.Curl()
        for option, value in (self._options | options).items():
            curl.setopt(option, value)
        return curl


class Certificate(twisted_ssl.Certificate):
    """It is parsed when a spider looks at it, as few do. It has Twisted's name, which `repr` shows."""

    def __init__(self, pem: bytes) -> None:
        self._pem = pem

    @cached_property
    def original(self) -> Any:
        return crypto.load_certificate(crypto.FILETYPE_PEM, self._pem)


def _tls_options(settings: BaseSettings) -> Options:
    lowest, _ = _TLS_VERSIONS[settings["DOWNLOAD_TLS_MIN_VERSION"]]
    _, highest = _TLS_VERSIONS[settings["DOWNLOAD_TLS_MAX_VERSION"]]
    options: Options = {
        pycurl.SSLVERSION: lowest | highest,
        pycurl.SSL_CIPHER_LIST: settings["DOWNLOADER_CLIENT_TLS_CIPHERS"] or "DEFAULT",
    }
    if not settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES"):
        return options | {pycurl.SSL_VERIFYPEER: 0, pycurl.SSL_VERIFYHOST: 0}
    trusted = ssl.get_default_verify_paths()
    return options | {
        pycurl.CAINFO: trusted.cafile,
        # libcurl reads the file anew for each connection, unless that is all that it has.
        pycurl.CAPATH: None if trusted.cafile else trusted.capath,
        pycurl.SSL_OPTIONS: pycurl.SSLOPT_NO_PARTIALCHAIN,
    }
