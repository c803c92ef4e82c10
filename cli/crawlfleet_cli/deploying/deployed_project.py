"""A CrawlProject in the cluster."""

import time
from contextlib import suppress

from crawlfleet import NotFound
from crawlfleet._targets.namespace import Namespace
from crawlfleet_operator.crawl import Object
from crawlfleet_operator.project import PROJECT_PLURAL
from crawlfleet_operator.status import STORE_STARTING, condition_of
from crawlfleet_store.errors import Unavailable

from ..errors import CommandError
from ..terminal import note
from . import project_spec
from .choices import remembered

_ANSWER_SECONDS, _STORE_SECONDS, _POLL_SECONDS = 60, 300, 0.2
_PASSING = (STORE_STARTING, Unavailable.reason)


class DeployedProject:
    """`body` is None while the namespace lacks it."""

    def __init__(self, place: Namespace, name: str) -> None:
        self.name, self._cluster = name, place.cluster
        self.body: Object | None = None
        with suppress(NotFound):
            self.body = self._cluster.get(PROJECT_PLURAL, name)

    @property
    def code(self) -> Object:
        return dict(self.body["spec"].get("code", {})) if self.body else {}

    @property
    def store(self) -> Object | None:
        """Where it is. That of the namespace has no field."""
        store = self.body["spec"].get("store", {}) if self.body else {}
        return {key: store[key] for key in ("url", "secretName") if key in store} if self.body else None

    def apply(self, manifest: Object) -> None:
        self.body = self._cluster.apply(PROJECT_PLURAL, manifest, project_spec.MANAGER)

    def set_code(self, code: Object) -> None:
        """As a deploy would, where that can remove the other fields: then `--reset` can remove these too."""
        ours = project_spec.owned(self.body)
        if self.code.keys() - code.keys() <= ours.get("code", {}).keys():
            self.apply(project_spec.manifest(self.name, ours | {"code": code}, remembered(self.body)))
        if self.code != code:
            whole = dict.fromkeys(self.code) | code
            self.body = self._cluster.patch(PROJECT_PLURAL, self.name, body={"spec": {"code": whole}})

    def wait_until(self, condition: str) -> None:
        """Only a store that is starting or away is waited for. Any other trouble needs the user."""
        started, told = time.monotonic(), ""
        while True:
            body = self.body or {}
            status, waited = body.get("status", {}), time.monotonic() - started
            holds, fault = (condition_of(body, condition, one) for one in ("True", "False"))
            if not (holds or fault) or status["observedGeneration"] < body["metadata"]["generation"]:
                if waited > _ANSWER_SECONDS:
                    raise CommandError(
                        f"the operator has not answered project {self.name} in {_ANSWER_SECONDS} s. "
                        "See that it runs and watches this namespace, and then try again."
                    )
            elif not fault:
                return
            elif fault.reason not in _PASSING or waited > _STORE_SECONDS:
                raise CommandError(f"project {self.name} is not ready: {fault.message}")
            elif fault.message != told:
                note(f"Waiting: {(told := fault.message)}")
            time.sleep(_POLL_SECONDS)
            self.body = self._cluster.get(PROJECT_PLURAL, self.name)
