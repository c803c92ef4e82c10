"""Names and values of settings as people type them."""

import pytest
from scrapy.settings import Settings

from crawlfleet_worker.extensions.misspelt_settings import meant_by
from crawlfleet_worker.runtime.errors import FatalError
from crawlfleet_worker.settings.options import Persistence


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("FLEET_REQUIRED_FIELD", "FLEET_REQUIRED_FIELDS"),
        ("fleet_archive", "FLEET_ARCHIVE"),
        ("FLEET_REVALIDATION", "FLEET_REVALIDATE"),
        ("FLEET_ARCHIVE", None),
        ("FLEET_SIZE", None),
        ("FLEET_STORE_AWS_REGION", None),
        ("ARCHIVE", None),
    ],
)
def test_only_a_name_that_is_nearly_the_fleets_is_taken_as_misspelt(name, meant):
    assert meant_by(name) == meant


def test_a_switch_says_which_values_it_takes():
    with pytest.raises(FatalError, match=r"SCHEDULER_PERSIST`. Write true or false"):
        Persistence.read(Settings({"SCHEDULER_PERSIST": "yes"}))
