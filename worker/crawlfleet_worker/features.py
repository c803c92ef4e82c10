"""Every feature of a worker. A feature declares what it must run after or before, so any order will do."""

from .archive.feature import Archiving
from .archive.recipe import KeepRecipe
from .core.hooks import in_order
from .datasets.items import DatasetItems
from .datasets.logs import DatasetLogs
from .datasets.spill import QueueSpill
from .dedup.dropped_requests import DroppedRequests
from .dedup.dupefilter import DupefilterSetup
from .dedup.incremental import Incremental
from .dedup.item_keys import ItemKeys
from .downloadermiddlewares.blocks import Blocks
from .downloadermiddlewares.browser import Browser
from .downloadermiddlewares.proxies import Proxies
from .downloadermiddlewares.user_agents import UserAgents
from .export.feature import Export
from .extensions.activity import Activity
from .extensions.closespider import CloseOnLimits
from .extensions.closing_summary import ClosingSummary
from .extensions.cookies import SharedCookies
from .extensions.drops import Drops
from .extensions.error_counts import ErrorCounts
from .extensions.exit_code import ExitCode
from .extensions.failures import FailureList
from .extensions.gates import FieldGates
from .extensions.host_memory import HostMemory
from .extensions.idle import Idle
from .extensions.ignored_requests import IgnoredRequests
from .extensions.item_shapes import ItemShapes
from .extensions.journal import Journal
from .extensions.misspelt_settings import MisspeltSettings
from .extensions.once import ClosingOnce
from .extensions.outcome import OutcomeChecks
from .extensions.own_scheduler import ReplacedScheduler
from .extensions.replaced_and_refused import ReplacedAndRefusedCounts
from .extensions.spider_state import SharedState
from .extensions.start import Start
from .extensions.start_requests import UncalledStartRequests
from .extensions.warnings import RunWarnings
from .extensions.webhook import Webhook
from .optimizations.fast_http.feature import FastHttp
from .optimizations.feature import Optimizations
from .plugins.media import MediaFiles
from .plugins.poet import PoetRetries
from .plugins.rotating_proxies import RotatingProxyStats
from .plugins.skipping import CrawlOnce, DeltaFetch
from .plugins.spidermon import SpidermonSuites
from .plugins.stats_history import StatsHistory
from .politeness.backoff import HostBackoff
from .politeness.page_limit import PageLimit
from .politeness.robots import Robots
from .politeness.throttle import Throttle
from .scrapy_redis.pipeline import RedisItems
from .scrapy_redis.spider import RedisSeeds
from .state.allowed_domains import AllowedDomains
from .state.engine_pause import EnginePause
from .state.shared_objects import SharedObjects
from .state.single_worker import SingleWorker
from .state.slot_limits import SlotLimits
from .state.watch import StateWatch
from .stats.feature import RunStats

FEATURES = in_order(
    [
        Activity,
        AllowedDomains,
        Archiving,
        Blocks,
        Browser,
        CloseOnLimits,
        ClosingOnce,
        ClosingSummary,
        CrawlOnce,
        DatasetItems,
        DatasetLogs,
        DeltaFetch,
        DroppedRequests,
        Drops,
        DupefilterSetup,
        EnginePause,
        ErrorCounts,
        ExitCode,
        Export,
        FailureList,
        FastHttp,
        FieldGates,
        HostBackoff,
        HostMemory,
        Idle,
        IgnoredRequests,
        Incremental,
        ItemKeys,
        ItemShapes,
        Journal,
        KeepRecipe,
        MediaFiles,
        MisspeltSettings,
        Optimizations,
        OutcomeChecks,
        PageLimit,
        PoetRetries,
        Proxies,
        QueueSpill,
        RedisItems,
        RedisSeeds,
        ReplacedAndRefusedCounts,
        ReplacedScheduler,
        Robots,
        RotatingProxyStats,
        RunStats,
        RunWarnings,
        SharedCookies,
        SharedObjects,
        SharedState,
        SingleWorker,
        SlotLimits,
        SpidermonSuites,
        Start,
        StateWatch,
        StatsHistory,
        Throttle,
        UncalledStartRequests,
        UserAgents,
        Webhook,
    ]
)
