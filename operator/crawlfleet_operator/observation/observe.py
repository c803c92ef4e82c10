"""Reads what a decision needs: Secrets, code, pods and one snapshot of the run."""

import asyncio
from dataclasses import replace
from datetime import datetime

from .. import names
from ..children.parts import digest, given
from ..config import Config
from ..crawl import Object
from ..kube.cache import ObjectCache
from ..observed import Access, Observed, OwnRedis
from ..resource import Crawl
from ..status import Trouble
from . import access, own_redis, pods
from .run_reader import RunReader


async def observe(
    crawl: Crawl, cache: ObjectCache, run_reader: RunReader, config: Config, now: datetime
) -> Observed:
    if crawl.is_dormant:
        run_reader.forget()
        return Observed()
    connection = await _access(crawl, cache, config)
    unreadable, is_read = connection.trouble, False
    if crawl.status.redis_asleep:
        run_reader.forget()
    elif connection.url:
        unreadable, is_read = await asyncio.to_thread(run_reader.read, connection.url, crawl), True
    redis_answers = is_read and (not unreadable or unreadable.reason == "StateLost")
    code, codes = await _code(crawl, cache)
    own = OwnRedis() if crawl.spec.redis.url_from else await own_redis.observe(cache, crawl.metadata.name)
    seen = await pods.observe(cache, crawl.metadata.name, now)
    return Observed(
        access=connection,
        pods=replace(seen, redis_trouble=own.fault or seen.redis_trouble),
        own_redis=own,
        state=None if unreadable else run_reader.state,
        has_leader=run_reader.has_leader,
        unreadable=unreadable,
        summary=run_reader.summary,
        memory=run_reader.memory,
        wait=None if unreadable else run_reader.wait,
        disk_fault=run_reader.disk_fault if connection.url else None,
        rate=run_reader.rate,
        code=code,
        codes=codes,
        blocker=_blocker(crawl, config, has_code=bool(codes))
        or (None if crawl.status.start_time else connection.trouble),
        redis_answers=redis_answers,
        unsealed_runs=run_reader.unsealed_runs if redis_answers else None,
        found_runs=run_reader.found_runs if redis_answers else None,
    )


async def _access(crawl: Crawl, cache: ObjectCache, config: Config) -> Access:
    if source := crawl.spec.redis.url_from:
        return access.external(crawl, source, await cache.named("secrets", source.name), config)
    secret = await cache.named("secrets", names.redis(crawl.metadata.name))
    return access.own(crawl, secret if secret and cache.owns(secret) else None)


async def _code(crawl: Crawl, cache: ObjectCache) -> tuple[str | None, dict[str, Object]]:
    async def content(name: str | None) -> Object | None:
        found = await cache.named("configmaps", name) if name else None
        return found and given(data=found.get("data"), binaryData=found.get("binaryData"))

    spider, pinned = crawl.spec.spider, crawl.status.pinned
    source = await content(spider.config_map if spider else None)
    copy = await content(names.code(crawl.metadata.name, pinned.code) if pinned and pinned.code else None)
    return digest(source) if source else None, {digest(one): one for one in (source, copy) if one}


def _blocker(crawl: Crawl, config: Config, *, has_code: bool) -> Trouble | None:
    spider, account = crawl.spec.spider, crawl.spec.workers.service_account_name
    if spider and spider.config_map and not has_code:
        return Trouble("ConfigMapNotFound", f'spider.configMap: "{spider.config_map}" is missing or empty.')
    if account and account not in config.allowed_service_accounts:
        message = f'Service account "{account}" is not in the chart\'s workers.allowedServiceAccounts.'
        return Trouble("ServiceAccountNotAllowed", message)
    return None


async def is_restored(crawl: Crawl, cache: ObjectCache) -> bool:
    """A backup brings a Crawl's children back with no owner. For a Crawl that has yet to take them over."""
    if "velero.io/restore-name" in crawl.metadata.labels:  # Velero restores Deployments after Crawls.
        return True
    name = crawl.metadata.name
    for plural, child in (
        ("persistentvolumeclaims", names.redis(name)),
        ("deployments", names.workers(name)),
    ):
        if (found := await cache.named(plural, child)) and cache.is_orphan(found):
            return True
    return False
