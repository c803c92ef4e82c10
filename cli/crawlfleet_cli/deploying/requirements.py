"""Reads what a project requires, from its requirements.txt or its pyproject.toml."""

import codecs
import os
import re
import tomllib
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ..errors import CommandError
from . import uv_tool
from .layout import folders_of_repository
from .secrets import masked

# `pip freeze` lists these, and no worker has a use for them.
_NOT_FOR_WORKERS = {"crawlfleet", "uv", "pkg-resources", "pywin32", "pypiwin32", "twisted-iocpsupport"}
_SHORT_OPTIONS = {"-r": "--requirement", "-c": "--constraint", "-e": "--editable", "-i": "--index-url"}
_SHORT_OPTIONS["-f"] = "--find-links"
_INDEX_OPTIONS = {"--index-url", "--extra-index-url", "--find-links", "--no-index", "--trusted-host", "--pre"}
_NEEDLESS_OPTIONS = {"--require-hashes", "--prefer-binary", "--only-binary", "--no-binary", "--use-feature"}
_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[\s=]*(.*)")
_HASH = re.compile(r"\s+--hash[=\s]+(\S+)")
_OTHER_MANAGERS = {
    "Pipfile": "pipenv requirements > requirements.txt",
    "setup.py": "uv pip compile setup.py -o requirements.txt",
}


@dataclass
class Requirements:
    """The lines may hold an index's password."""

    file: Path | None = None
    lines: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    options: list[tuple[str, str]] = field(default_factory=list)  # Those that choose the index.
    hashes: dict[str, list[str]] = field(default_factory=dict)  # By package.
    wheel_files: dict[str, str] = field(default_factory=dict)  # The SHA-256 of each, by its URL.
    notes: list[str] = field(default_factory=list)

    @property
    def essence(self) -> list[Any]:
        """What decides the libraries, and is the same in any checkout."""
        lines = [*self.lines, "", *self.constraints]
        for url, digest in self.wheel_files.items():
            lines = [line.replace(url, digest) for line in lines]
        options = [(name, masked(value)) for name, value in self.options if not value.startswith("file:")]
        return [list(map(masked, lines)), options, self.hashes]


def read(root: Path, file: Path | None = None) -> Requirements:
    """By default from the nearest file that has any, from the project's root up to its repository's."""
    folders = folders_of_repository(root)
    candidates = (folder / name for folder in folders for name in ("requirements.txt", "pyproject.toml"))
    found = Requirements(file.absolute() if file else next(filter(_declares, candidates), None))
    if found.file and found.file.suffix == ".toml":
        _Reader(found, root).pyproject(found.file)
    elif found.file:
        _Reader(found, root).text_file(found.file, found.lines)
    else:
        for name, command in _OTHER_MANAGERS.items():
            if (other := root / name).is_file() and re.search(rb"packages]|install_req", other.read_bytes()):
                found.notes.append(f"The libraries in {name} are not shipped. For that, run `{command}`.")
    return found


def _declares(file: Path) -> bool:
    if not file.is_file() or file.suffix != ".toml":
        return file.is_file()
    return "project" in (document := _toml(file)) or "poetry" in document.get("tool", {})


class _Reader:
    def __init__(self, found: Requirements, root: Path) -> None:
        self._found, self._root = found, root
        self._seen: set[tuple[Path, bool]] = set()

    def pyproject(self, file: Path, extras: tuple[str, ...] = ()) -> None:
        document = _toml(file)
        table, tools = document.get("project", {}), document.get("tool", {})
        if "dependencies" not in table and "dependencies" in tools.get("poetry", {}):
            raise CommandError(
                f"{file} lists its libraries in Poetry's own table, which deploy does not read. "
                "Run `poetry export -o requirements.txt`, and deploy again."
            )
        if "dependencies" in table.get("dynamic", ()):
            raise CommandError(f"{file} does not list its dependencies itself. Put them in requirements.txt.")
        optional = table.get("optional-dependencies", {})
        lines = [*table.get("dependencies", ()), *(one for name in extras for one in optional.get(name, ()))]
        if is_locked := file.with_name("uv.lock").exists():
            options = ["--frozen", "--no-default-groups", "--no-emit-project", "--no-header", "--no-annotate"]
            options += [f"--extra={name}" for name in extras]
            try:
                pins = uv_tool.run(["export", *options], file.parent)
            except uv_tool.Refusal as refusal:
                raise CommandError(f"{file.with_name('uv.lock')} cannot be read: {refusal}") from None
            self._text(pins, file.with_name("uv.lock"), self._found.lines)
        elif file.with_name("poetry.lock").exists():
            self._found.notes.append("poetry.lock is not read. For its pins, run `poetry export`.")
        sources = set(map(canonicalize_name, tools.get("uv", {}).get("sources", ())))
        for line in map(str, lines):  # Also beside a lock, which may lack the latest of them.
            if (name := canonicalize_name(re.split(r"[^\w.-]", line.strip())[0])) not in sources:
                self._requirement(line, file, str(file), self._found.lines)
            elif not is_locked and name not in _NOT_FOR_WORKERS:
                raise CommandError(
                    f"{file} gives {name} a source of its own. Run `uv lock`, and deploy again."
                )

    def text_file(self, file: Path, into: list[str]) -> None:
        if (key := (file.resolve(), into is self._found.lines)) not in self._seen:
            self._seen.add(key)
            self._text(_decoded(file), file, into)

    def _text(self, text: str, file: Path, into: list[str]) -> None:
        pending = ""
        for number, physical in enumerate([*text.splitlines(), ""], 1):
            line = pending + re.sub(r"(^|\s)#.*", "", physical).strip()
            if line.endswith("\\"):
                pending = f"{line[:-1]} "
                continue
            pending, place = "", f"{file}, line {number}"
            line = re.sub(r"\$\{(\w+)\}", lambda found: os.environ.get(found[1], found[0]), line).strip()
            if line.startswith("-"):
                for option in re.split(r"\s+(?=--?[a-z])", line):
                    self._option(option, file, place, into)
            elif line:
                self._requirement(line, file, place, into)

    def _option(self, line: str, file: Path, place: str, into: list[str]) -> None:
        name, value = parts.groups() if (parts := _OPTION.fullmatch(line)) else ("-", "")
        name, value = _SHORT_OPTIONS.get(name, name), value.strip("\"'")
        if name in ("--requirement", "--constraint"):
            if not (other := file.parent / value).is_file():
                raise CommandError(f"{place}: there is no file {masked(value)}.")
            self.text_file(other, into if name == "--requirement" else self._found.constraints)
        elif name == "--editable":
            self._requirement(value, file, place, into)
        elif name in _INDEX_OPTIONS:
            is_folder = name == "--find-links" and "://" not in value
            self._found.options.append((name, self._path(value, file).as_uri() if is_folder else value))
        elif name not in _NEEDLESS_OPTIONS:
            raise CommandError(f"{place}: deploy does not know the option {name}. Remove it.")

    def _requirement(self, line: str, file: Path, place: str, into: list[str]) -> None:
        hashes, line = _HASH.findall(line), _HASH.sub("", line).strip()
        text, *marker = re.split(r"\s+;\s*|;\s+", line, maxsplit=1)
        if re.match(r"[./~]|[\w+]+:|[\w.-]+/|[^@\s]+\.(whl|zip|tar\.gz)$", text):
            name = re.search(r"#egg=([\w.-]+)", text)
            self._link(name[1] if name else "", text, "".join(marker), file, place, into)
            return
        try:
            wanted = Requirement(line)
        except InvalidRequirement:
            raise CommandError(f'{place}: "{masked(line)}" is not a requirement.') from None
        if (package := canonicalize_name(wanted.name)) in _NOT_FOR_WORKERS:
            if package == "crawlfleet" and "browser" in wanted.extras:
                self._found.notes.append("A bundle brings no browser. For that, build an image.")
        elif wanted.url:
            extras = f"[{','.join(sorted(wanted.extras))}]" if wanted.extras else ""
            self._link(wanted.name + extras, wanted.url, str(wanted.marker or ""), file, place, into)
        else:
            into.append(str(wanted))
        if hashes:
            self._found.hashes.setdefault(package, []).extend(hashes)

    def _link(self, name: str, target: str, marker: str, file: Path, place: str, into: list[str]) -> None:
        """A requirement that is given by a path or a URL."""
        target, _, extras = target.removesuffix("]").partition("[") if target[-1] == "]" else (target, "", "")
        url_path = unquote(urlsplit(target).path)
        path = None if re.match(r"(?!file:)[\w+]+:", target) else self._path(url_path, file)
        if is_wheel := url_path.endswith(".whl"):
            name = name or Path(url_path).name.partition("-")[0] + (f"[{extras}]" if extras else "")
        if canonicalize_name(name.partition("[")[0] or Path(url_path).name) in _NOT_FOR_WORKERS:
            return
        if path and path in (self._root / "src", *folders_of_repository(self._root)):
            self._own_project(path, tuple(re.findall(r"[\w.-]+", extras)))
            return
        if not is_wheel:
            if name and any((self._root / top / name.replace("-", "_")).is_dir() for top in (".", "src")):
                return  # So `pip freeze` lists the project itself.
            raise CommandError(
                f"{place}: {name or masked(target)} is source code, and workers take only wheels. Name a "
                "release instead, or build it with `pip wheel --no-deps -w wheels` and name that file."
            )
        if path:
            if not path.is_file():
                raise CommandError(f"{place}: there is no file {path}.")
            self._found.wheel_files[target := path.as_uri()] = sha256(path.read_bytes()).hexdigest()
        into.append(f"{name} @ {target}" + (f" ; {marker}" if marker else ""))

    def _own_project(self, folder: Path, extras: tuple[str, ...]) -> None:
        """Its code is shipped as it is, so `-e .` adds only its dependencies."""
        file = folder / "pyproject.toml"
        if file.is_file() and "dependencies" in _toml(file).get("project", {}):
            if (file, True) not in self._seen:
                self._seen.add((file, True))
                self.pyproject(file, extras)
        elif (setup := folder / "setup.py").is_file() and b"install_requires" in setup.read_bytes():
            self._found.notes.append("setup.py is not read. List its install_requires in requirements.txt.")

    def _path(self, text: str, file: Path) -> Path:
        """pip starts from the folder that it is run in, and some users from that of the file."""
        path, top = Path(text).expanduser(), self._found.file or file
        tried = [(folder / path).resolve() for folder in (top.parent, self._root, file.parent)]
        return next((one for one in tried if one.exists()), tried[0])


def _decoded(file: Path) -> str:
    data = file.read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # As PowerShell's `>` writes it.
    return data.decode("utf-16" if is_wide else "utf-8-sig", "replace")


def _toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_decoded(file))
    except tomllib.TOMLDecodeError as error:
        raise CommandError(f"{file} cannot be read: {error}.") from None
