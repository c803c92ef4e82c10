"""The words for a child that the API server refuses."""

from crawlfleet_operator.actions.refusals import explained
from crawlfleet_operator.children import children
from crawlfleet_operator.kube.api import UNCONVERTED, Refused
from crawlfleet_operator.observed import Observed
from kit.crawls import CONFIG, Simulation


def deployment(**workers):
    return children(Simulation(workers=workers).crawl, Observed(), CONFIG)[-1]


def test_each_malformed_quantity_is_named():
    child = deployment(
        resources={"requests": {"cpu": 0.5, "memory": "512K"}, "limits": {"cpu": "500m", "memory": "1GB"}},
        volumes=[{"name": "scratch", "emptyDir": {"sizeLimit": "2 Gi"}}],
    )

    message = explained(child, Refused(UNCONVERTED))

    assert "has limits.memory: 1GB and requests.memory: 512K and sizeLimit: 2 Gi. " in message


def test_the_order_of_several_errors_is_no_news():
    texts = {explained(deployment(), Refused(text)) for text in ("errors:\n .a\n .b", "errors:\n .b\n .a")}

    assert texts == {"errors:\n .a\n .b"}
