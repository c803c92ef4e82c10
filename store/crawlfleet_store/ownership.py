"""Which Crawl a crawl's folder belongs to, so that two of one name never mix or delete each other's runs."""

from contextlib import suppress

import msgspec

from .errors import Conflict, Damaged, Unsuitable
from .names import folder_name
from .queue_segments import QueueSegments
from .store import Store

_MOST_EARLIER = 20


class Taken(Unsuitable):
    reason = "StoreTaken"


class Owner(msgspec.Struct, frozen=True):
    """`NAME/owner.json`."""

    namespace: str  # Empty in a namespace's own store, which may be restored under another namespace.
    uid: str
    earlier: tuple[str, ...] = ()  # The UIDs of the Crawls that had the folder before, oldest first.


def claim(store: Store, crawl: str, namespace: str, uid: str) -> Owner:
    """A new Crawl takes over from an earlier one of its namespace, which can then not take it back."""
    place = f"{store.url}/{_path(crawl)}"
    while True:
        owner, version = _read(store, crawl)
        if owner and owner.uid == uid:
            return owner
        if owner and (owner.namespace != namespace or uid in owner.earlier):
            other = "a newer Crawl of this name"
            if owner.namespace != namespace:
                other = f'a Crawl of namespace "{owner.namespace}"'
            raise Taken(
                f"{store.url}/{folder_name(crawl)} belongs to {other}. Give this one another name or "
                f"store.url or, to take those datasets over, delete {place}"
            )
        new = Owner(namespace, uid, (*owner.earlier, owner.uid)[-_MOST_EARLIER:] if owner else ())
        with suppress(Conflict):
            store.objects.swap(_path(crawl), msgspec.json.encode(new) + b"\n", version)
            return new


def delete_owned(store: Store, crawl: str, uid: str) -> None:
    """Deletes the crawl's datasets if they are still that Crawl's. Call it again after an error."""
    owner, _ = _read(store, crawl)
    if owner and owner.uid == uid:
        for number in store.numbers(crawl):
            store.dataset(crawl, number).delete()
        (segments := QueueSegments(store.objects, crawl)).delete(segments.names())
        store.objects.delete([_path(crawl)])


def _read(store: Store, crawl: str) -> tuple[Owner | None, str | None]:
    if not (found := store.objects.get(_path(crawl))):
        return None, None
    try:
        return msgspec.json.decode(found.data, type=Owner), found.version
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Damaged(f"{store.url}/{_path(crawl)} is damaged. Delete it, and it is written anew") from None


def _path(crawl: str) -> str:
    return f"{folder_name(crawl)}/owner.json"
