from datetime import UTC, datetime

import pytest

from crawlfleet_cli.replaying.choosing import answers_for, differ
from crawlfleet_store.archive.exchange import Capture


def captures(*answers):
    """Each is a status, or that with its tries, and then its variant."""
    same = {"fingerprint": "", "url": "", "method": "GET", "at": datetime.now(UTC), "run": 1}
    sizes = {"length": 0, "response_length": 0, "crc32": 0}
    return [
        Capture(
            id=str(at),
            digest=str(at),
            **dict(zip(("status", "tries", "variant"), one, strict=False)),
            **same,
            **sizes,
        )
        for at, one in enumerate(answers)
    ]


@pytest.mark.parametrize(
    ("recorded", "given", "varies"),
    [
        ([(503, 0), (None, 1), (200, 2)], "012", False),
        ([(503, 0), (503, 1)], "01", False),
        ([(503, 0), (503, 1), (503, 2), (200, 0)], "3", False),  # `crawlfleet retry`.
        ([(None, 0), (None, 1), (503, 0), (200, 1)], "23", False),
        ([(200, 0), (503, 0), (200, 1), (200, 0)], "0123", True),  # Polling.
        ([(302, 0), (200, 0)], "01", True),  # Before and after a login.
        ([(200, 0, "other jar"), (200, 0)], "1", False),
        ([(200, 0, "other jar")], "0", False),
    ],
)
def test_a_repeated_request_gets_the_answers_that_counted_in_their_order(recorded, given, varies):
    answers = answers_for(captures(*recorded), "")
    assert ("".join(one.id for one in answers), differ(answers)) == (given, varies)
