"""Lists a project's spiders. Its code is imported in another process, where it can do this one no harm."""

import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name

from crawlfleet_store.bundles import Libraries

from ..errors import CommandError
from . import libraries, spider_probe, stock_image, uv_tool
from .packaging import Project
from .requirements import Requirements
from .spider_probe import Component, Fault, Report, SpiderClass

_TIMEOUT_SECONDS = 300


@dataclass
class Spiders:
    names: list[str]  # Of those that can run.
    faults: list[str]  # While there is one, a spider that is not among the names may still exist.
    notes: list[str]
    left_out: list[str]  # The names of those whose files are left out.
    unread: list[str]  # The modules that are left out and cannot be imported. They may have any spider.


def find(
    project: Project, wanted: Requirements, shipped: Libraries | None, *, on_stock_image: bool = True
) -> Spiders:
    """Where this machine lacks a requirement, it is installed in the cache for this purpose."""
    report = _probe(project.root, [])
    advice = "add it to the project's requirements"
    every_fault = (report.fatal, *report.faults, *(one.fault for one in report.components))
    if wanted.lines and any(fault and fault.missing for fault in every_fault):
        try:
            report = _probe(project.root, [libraries.for_this_machine(wanted, project.root)])
        except uv_tool.Refusal:  # The faults then say what is missing.
            advice += ", and install it here"
    if report.fatal:
        raise CommandError(f"the project cannot be loaded: {_explained(report.fatal, advice)}")

    unread = [fault.module for fault in report.faults if _is_left_out(fault.module, project)]
    relevant = (fault for fault in report.faults if fault.module not in unread)
    faults = [f"{fault.module} cannot be imported: {_explained(fault, advice)}" for fault in relevant]
    used = [one for one in report.components if not all(_is_left_out(user, project) for user in one.users)]
    notes = _undeclared(project, report, used, shipped) if on_stock_image else []
    for component in used:
        subject = f"{component.path}, named in {_place_of(component, project)},"
        if _is_left_out(component.path.rpartition(".")[0], project):
            faults.append(f"{subject} is in a file that is left out.")
        elif component.fault and component.fault.missing and not on_stock_image:
            notes.append(f"{subject} needs {component.fault.missing}, which your image must have.")
        elif component.fault:
            faults.append(f"{subject} cannot be imported: {_explained(component.fault, advice)}")
    by_name, left_out = defaultdict[str, list[SpiderClass]](list), []
    for spider in report.spiders:
        if (file := Path(spider.file)).is_relative_to(project.root) and "site-packages" not in file.parts:
            spider.file = file.relative_to(project.root).as_posix()
            if spider.file not in project.files:
                notes.append(f'The spider "{spider.name}" is left out, as its file {spider.file} is.')
                left_out.append(spider.name)
                continue
        by_name[spider.name].append(spider)
    for name, same in by_name.items():
        if len(same) > 1:
            places = " and ".join(f"{one.file}, line {one.line}" for one in same)
            faults.append(f'Several spiders are named "{name}": {places}. Give each a name of its own.')
    names = sorted(name for name, same in by_name.items() if len(same) == 1)
    return Spiders(names, faults, notes, left_out, unread)


def _place_of(component: Component, project: Project) -> str:
    return project.mentions.strings.get(component.path, "the settings")


def _is_left_out(module: str, project: Project) -> bool:
    if not module:
        return False
    path = module.replace(".", "/")
    files = (f"{folder}{path}{ending}" for folder in ("", "src/") for ending in (".py", "/__init__.py"))
    return any((project.root / file).exists() and file not in project.files for file in files)


def _probe(root: Path, folders: list[Path]) -> Report:
    with (
        tempfile.TemporaryDirectory(prefix="crawlfleet-") as scratch,
        Path(scratch, "log").open("w+b") as log,
    ):
        file = Path(scratch, "report.json")
        command = [sys.executable, "-P", "-m", spider_probe.__name__, str(file), *map(str, folders)]
        try:
            done = subprocess.run(
                command, cwd=root, stdin=subprocess.DEVNULL, stdout=log, stderr=log, timeout=_TIMEOUT_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise CommandError(
                f"importing the project takes over {_TIMEOUT_SECONDS} s. Does a module start a crawl, or "
                "wait for a server, as it is imported? Try `scrapy list`."
            ) from None
        if not file.exists():
            log.seek(0)
            said = "".join(log.read().decode(errors="replace").strip().splitlines()[-1:])
            raise CommandError(
                f"importing the project ended Python with code {done.returncode}. {said}".strip()
            )
        return msgspec.json.decode(file.read_bytes(), type=Report)


def _explained(fault: Fault, advice: str) -> str:
    return f"{fault.message}." + (f" If that is a library, {advice}." if fault.missing else "")


def _undeclared(
    project: Project, report: Report, used: list[Component], shipped: Libraries | None
) -> list[str]:
    """The libraries that the project imports here, and that a worker will not have."""
    available = {"crawlfleet", *stock_image.versions()}
    available |= {wheel.name for wheels in (shipped.wheels.values() if shipped else ()) for wheel in wheels}
    places = {one.path.partition(".")[0]: _place_of(one, project) for one in used} | project.mentions.required
    imported = (name for name in places if "-packages/" in report.modules.get(name, ""))
    unknown = [name for name in imported if canonicalize_name(name) not in available]
    providers = metadata.packages_distributions() if unknown else {}
    return [
        f"{places[module]} imports {module}, which the workers will lack. "
        f"Add {names[0]} to the project's requirements."
        for module in unknown
        if (names := providers.get(module)) and available.isdisjoint(map(canonicalize_name, names))
    ]
