"""`crawlfleet push`."""

from contextlib import suppress

from crawlfleet import Error
from crawlfleet._faults import translated
from crawlfleet._targets import queues, steering
from crawlfleet._targets.base import Target

from ..terminal import counted, note, show
from .reading import is_url


def push(target: Target, given: list[str], *, raw: bool) -> None:
    seeds = given if raw else list(dict.fromkeys(given))
    added = steering.push(target, seeds)
    if repeats := len(given) - len(seeds):
        note(f"Skipped {counted(repeats, 'repeat')}")
    if not raw and (odd := [seed for seed in seeds if not is_url(seed)]):
        note(
            f"Not an http or https URL: {odd[0][:100]!r} ({len(odd):,} in all). "
            f"What the spider cannot use will show in `crawlfleet failures {target.name}`."
        )
    if not raw and (spaced := [seed for seed in seeds if " " in seed and is_url(seed)]):
        note(f"A space counts as a part of the URL: {spaced[0][:100]!r} ({len(spaced):,} in all)")
    with suppress(Error), translated():  # They are added, even if the run has ended since.
        if refused := queues.refused_among(target, seeds):
            note(f"A drop will refuse {refused:,} of them. `crawlfleet queue {target.name}` lists the drops")
    show(f"Added {counted(added, 'URL')} to {target.name}")
