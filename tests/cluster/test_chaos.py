import pytest

from chaos import cluster as chaos


@pytest.mark.disruptive
@pytest.mark.slow
@pytest.mark.timeout(900)
def test_killing_each_kind_of_pod_changes_no_item(cluster, namespace):
    with chaos.two_operators(cluster):
        outcome = chaos.crawl(namespace, seed=1, faults=len(chaos.SHARES))

    assert outcome.problems() == []
