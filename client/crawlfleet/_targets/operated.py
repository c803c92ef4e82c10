"""Finds a cluster's Crawl in its Redis, for a caller who has that Redis's URL and no more."""

from collections import Counter

from crawlfleet_frontier import directory, runs, server
from crawlfleet_frontier.directory import Entry

from .._errors import Error


def find(client: server.Client, name: str, namespace: str | None) -> Entry | None:
    """`name` may be a UID. None if it is no Crawl's, or if a fleet without Kubernetes has it too."""
    if runs.numbers(client, name):
        return directory.entry_of(client, name)
    found = [
        entry
        for entry in directory.entries(client)
        if entry.name == name and namespace in (None, entry.namespace)
    ]
    if len(found) > 1:
        choices = ", ".join(f'{entry.uid} in namespace "{entry.namespace}"' for entry in found)
        raise Error(
            f'this Redis has several Crawls called "{name}": {choices}. Give -n, or the UID as the name.'
        )
    return found[0] if found else None


def listed_names(client: server.Client, namespace: str | None) -> dict[str, str]:
    """Each crawl, with the name that `find` takes for it: a Crawl's own, unless others have that too."""
    entries = directory.by_crawl(client)
    names = {
        crawl: entry.name if entry else crawl
        for crawl, entry in entries.items()
        if not entry or namespace in (None, entry.namespace)
    }
    uses = Counter(names.values())
    return {crawl: name if uses[name] == 1 else crawl for crawl, name in names.items()}
