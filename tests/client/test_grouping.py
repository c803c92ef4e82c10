"""A trap is one group, and a group's regular expression matches its URLs."""

from itertools import combinations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlfleet._queue.grouping import grouped
from crawlfleet_frontier.url_patterns import matcher

WORDS = ["".join(letters) for letters in product("abcdefgh", repeat=3)]
GOOD = [f"https://shop.test/product/{word}" for word in WORDS[:100]] + ["https://shop.test/about"]


@pytest.mark.parametrize(
    ("trap", "regex"),
    [
        (
            [f"https://shop.test/cal/{2000 + n}/{n % 12}" for n in range(200)],
            r"^https://shop\.test/cal/\d+/\d+$",
        ),
        ([f"https://shop.test/cal?day={word}" for word in WORDS], r"^https://shop\.test/cal\?day=[^&]*$"),
        (
            [f"https://shop.test/list?{a}=1&{b}=2" for a, b in combinations(WORDS[:20], 2)],
            r"^https://shop\.test/list\?.*",
        ),
        (["https://shop.test" + "/a/b" * n for n in range(3, 200)], r"^https://shop\.test/a/b/a/b/.*"),
        ([f"https://{word}.spam.test/" for word in WORDS], r"^https://[^/?]*\.spam\.test/$"),
        ([f"https://shop.test/s/{word}/cart" for word in WORDS], r"^https://shop\.test/s/[^/?]*/cart$"),
    ],
    ids=["calendar", "argument", "facets", "growing path", "subdomains", "session"],
)
def test_a_trap_is_the_first_group(trap, regex):
    first, second, _ = grouped((url, 1) for url in GOOD + trap)

    assert (first.regex, first.requests, first.example) == (regex, len(trap), trap[0])
    assert (second.regex, second.requests) == (r"^https://shop\.test/product/[^/?]*$", 100)
    assert not any(map(matcher(regex), GOOD))


@given(st.lists(st.text("ab1/?&=.#(\\é ", max_size=14).map("http://{}".format), max_size=40))
def test_each_url_is_matched_by_a_group(urls):
    groups = grouped((url, 1) for url in urls)

    assert sum(group.requests for group in groups) == len(urls)
    assert all(matcher(group.regex)(group.example) for group in groups)
    assert all(any(matcher(group.regex)(url) for group in groups) for url in urls)
