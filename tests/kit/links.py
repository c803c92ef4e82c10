"""URLs and links for property tests."""

from hypothesis import strategies as st

# Mostly plain, so that the quick forms are taken, and each just one step from a URL that is not.
origins = st.sampled_from(
    ["http://a.test", "https://w.a-b.test:8080", "http://127.0.0.1:80", "https://a.test:443"] * 3
    + [
        "http://A.test",
        "http://a.test:",
        "http://a.test:080",
        "http://u:p@a.test",
        "http://é.test",
        "ftp://a.test",
    ]
)
pieces = ["/a", "/b.html", "/x_~-", "/", "/c.PDF", "?a=1", "?b="] * 3
pieces += [
    ".",
    "..",
    "/.",
    "/..",
    "?",
    "&a=0",
    "=",
    "#",
    "#f",
    " ",
    "%7e",
    "%",
    ";p",
    "é",
    "+",
    ":",
    "\n",
    "q",
    "\t",
    "//",
    "//b.test",
]
tails = st.lists(st.sampled_from(pieces), max_size=4).map("".join)
whole = st.builds(str.__add__, origins, tails.map("/{}".format) | tails.filter(lambda tail: tail[:1] in "/?"))
hrefs = whole | tails | tails.map(lambda tail: tail.lstrip("/"))
