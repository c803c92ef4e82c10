"""Finds, before anything is fetched, the components that use a client for a database or a service."""

import dis
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

from .current import refuse, sandbox

# These do their work outside Python's sockets and files, so the guard would not see it.
_UNGUARDED = {
    *("MySQLdb", "confluent_kafka", "cx_Oracle", "duckdb", "grpc", "mariadb", "mysql", "oracledb", "psycopg"),
    *("psycopg2", "pycurl", "pymssql", "pyodbc", "subprocess"),
    *("django.db", "peewee", "sqlalchemy", "sqlmodel", "twisted.enterprise"),  # They may use one of those.
}
_CLIENTS = _UNGUARDED | {
    *("asyncpg", "cassandra", "elasticsearch", "kafka", "mongoengine", "motor", "neo4j", "opensearchpy"),
    *("pika", "pymongo", "pymysql", "redis", "txmongo"),
    *("azure", "boto3", "botocore", "google.cloud", "gspread", "sentry_sdk"),
    *(
        "aiohttp",
        "ftplib",
        "httpx",
        "paramiko",
        "requests",
        "scrapy.mail",
        "smtplib",
        "treq",
        "urllib.request",
    ),
}
# The sandbox's settings divert what these write.
_DIVERTED = ("scrapy", "scrapy_redis", "crawlfleet_worker")


def refuse_any(spider: type, components: dict[str, list[type]]) -> None:
    if sandbox().permissions.allows_writes:
        return
    found = {}
    for setting, classes in ({"": [spider]} | components).items():
        clients = _CLIENTS if setting in ("ITEM_PIPELINES", "EXTENSIONS") else _UNGUARDED
        for cls in classes:
            modules = {f"{module}." for module in _modules_used(cls, set())}
            if used := sorted(one for one in clients if any(name.startswith(f"{one}.") for name in modules)):
                found[cls] = used
    if found:
        uses = "; ".join(f"{cls.__name__} uses {', '.join(used)}" for cls, used in found.items())
        skip = " ".join(f"--skip {cls.__name__}" for cls in found if cls is not spider)
        refuse(
            f"{sandbox().command} would run code that may write elsewhere: {uses}. Nothing was fetched. "
            + (f"Give {skip} to {sandbox().command} without it, or" if skip else "Give")
            + f" --allow-writes to let it write{sandbox().repeats}."
        )


def _modules_used(value: object, seen: set[int]) -> Iterator[str]:
    """Follows the names in a class's methods, through the project's own functions and classes."""
    if id(value) in seen:
        return
    is_first = not seen
    seen.add(id(value))
    if isinstance(value, ModuleType):
        yield value.__name__
        parts = list(vars(value).values()) if _is_in_project(value) else []
    elif isinstance(value, type):
        yield from (base.__module__ for base in value.__mro__)
        bases = (base for base in value.__mro__ if is_first or _is_in_project(inspect.getmodule(base)))
        own = (base for base in bases if base.__module__.partition(".")[0] not in _DIVERTED)
        parts = [getattr(part, "__func__", part) for base in own for part in vars(base).values()]
        for method in (part for part in parts if isinstance(part, FunctionType)):
            yield from _modules_named(inspect.unwrap(method), seen)
    elif isinstance(value, FunctionType):
        yield value.__module__
        parts = []
        if _is_in_project(inspect.getmodule(value)):
            yield from _modules_named(inspect.unwrap(value), seen)
    else:
        parts = [type(value)]
    for part in parts:
        yield from _modules_used(part, seen)


def _modules_named(function: FunctionType, seen: set[int]) -> Iterator[str]:
    for instruction in _instructions(function.__code__):
        if instruction.opname == "IMPORT_NAME":
            yield instruction.argval
        elif instruction.opname == "LOAD_GLOBAL":
            yield from _modules_used(function.__globals__.get(instruction.argval), seen)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _is_in_project(module: ModuleType | None) -> bool:
    return str(getattr(module, "__file__", "")).startswith(sandbox().project)
