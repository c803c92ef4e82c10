"""Chooses the files of a Scrapy project that its workers get."""

import io
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from pathspec import GitIgnoreSpec

from ..errors import CommandError
from .archives import content_of, size_of
from .layout import CONFIG, config_in, folders_of_repository, path_from_root, settings_module
from .mentions import Mentions
from .secrets import is_secret, variables_in

MAX_BYTES, MAX_FILES = 500_000_000, 50_000

_GENERATED = GitIgnoreSpec.from_lines(
    [".git", "__pycache__/", "*.py[co]", "*.egg-info/", "node_modules/", ".scrapy/", ".DS_Store"]
)
_NOT_FOR_WORKERS = GitIgnoreSpec.from_lines(["tests/", "/test/", "/src/test/", "/build/", "/dist/", "/eggs/"])
_JUNK = GitIgnoreSpec.from_lines(["*.log", "*.tmp", "*.bak", "*.orig", "*~", "htmlcov/", "httpcache/"])
_MAX_FOLDERS_NAMED, _MAX_FILES_NAMED = 10, 5

_Ignores = list[tuple[Path, GitIgnoreSpec]]  # Each .gitignore with its folder, the outermost first.


class _Why(Enum):
    """Why a file or a folder is left out."""

    SECRET = "it may hold a secret"
    IGNORED = "git ignores it"
    HIDDEN = "it is hidden"
    DEVELOPMENT = "it looks like tests or a build"
    BESIDE = "it is in no Python package"


@dataclass
class Project:
    root: Path
    files: dict[str, Path | bytes]  # By their paths from the root.
    notes: list[str]  # What the user must be told.
    mentions: Mentions
    idle_excludes: list[str]  # The patterns that left nothing out.


def idle_exclude_note(pattern: str) -> str:
    return f"--exclude {pattern} matches no file that would be shipped."


def whole_project(root: Path, include: Sequence[Path] = (), exclude: Sequence[str] = ()) -> Project:
    """For a bundle: every file that nothing speaks against."""
    selection = _Selection(root, include, exclude, packages_only=False)
    selection.add_needed({_Why.DEVELOPMENT})
    return selection.project()


def packages_of(
    root: Path, include: Sequence[Path], exclude: Sequence[str], spider_module: str, *, with_data: bool
) -> Project:
    """For a ConfigMap: the packages and what their code names, `with_data` even if it lies beside them."""
    selection = _Selection(root, include, exclude, packages_only=True)
    selection.mentions.add_import(spider_module, "the spider")
    selection.add_needed({_Why.DEVELOPMENT, _Why.IGNORED, _Why.SECRET}, beside=with_data)
    return selection.project()


class _Selection:
    def __init__(
        self, root: Path, include: Sequence[Path], exclude: Sequence[str], *, packages_only: bool
    ) -> None:
        self.mentions = Mentions()
        self._root, self._packages_only = root, packages_only
        self._exclude = _patterns(exclude, "--exclude")
        self._idle = {one: _patterns([one], "--exclude") for one in exclude if not one.startswith("!")}
        self._files: dict[str, Path | bytes] = {}
        self._left_out: dict[Path, tuple[_Why, _Ignores]] = {}
        self._notes: list[str] = []
        self._size = 0
        self._add_config()
        above = [one for folder in folders_of_repository(root)[:0:-1] for one in _gitignore_in(folder)]
        self._walk(root, [] if _is_ignored(root, above) else above)  # Then it is no part of that repository.
        for given in include:
            path = root / (inner := path_from_root(root, given))
            if not path.exists() or ".." in inner.parts:
                raise CommandError(f"--include {given}: there is no such file or folder in {root}.")
            self._take(path, None)

    def add_needed(self, overruled: set[_Why], *, beside: bool = False) -> None:
        """Takes what was left out for one of these reasons, if the code names it."""
        while needed := list(self._needed(overruled, beside)):
            for path, place in needed:
                why, ignores = self._left_out[path]
                if why is _Why.IGNORED:
                    self._notes.append(
                        f"{self._name(path)} is shipped although git ignores it, since {place} names it."
                    )
                self._take(path, None if why is _Why.IGNORED else ignores)

    def project(self) -> Project:
        ignored = []
        for path, (why, _) in sorted(self._left_out.items()):
            name = self._name(path)
            place = self._importer(path) if why is _Why.DEVELOPMENT else self.mentions.of(name)
            is_package_data = why is _Why.IGNORED and (path.parent / "__init__.py").exists()
            if place or is_package_data or why is _Why.SECRET:
                need = f", but {place} names it" if place else ""
                self._notes.append(
                    f"{name} is left out because {why.value}{need}. --include {name} ships it."
                )
            elif why is _Why.IGNORED:
                ignored.append(path)
            if why is _Why.SECRET:
                self._note_variables(path)
        self._note_ignored(ignored)
        files, notes = dict(sorted(self._files.items())), list(dict.fromkeys(self._notes))
        return Project(self._root, files, notes, self.mentions, list(self._idle))

    def _note_variables(self, file: Path) -> None:
        if names := [name for name in variables_in(file) if name in self.mentions.strings]:
            self._notes.append(
                f"The code names these variables of {self._name(file)}: {', '.join(names)}. "
                "Workers lack them, unless you put them in a Secret and name that in workers.envFrom."
            )

    def _note_ignored(self, paths: list[Path]) -> None:
        """The code may read them without naming them, as through a glob."""
        by_folder: dict[Path, list[str]] = defaultdict(list)
        for path in paths:
            name = self._name(path) + ("/" if path.is_dir() else "")
            is_junk = _JUNK.match_file(name) or _NOT_FOR_WORKERS.match_file(name)
            is_beside = self._packages_only and path.parent == self._root  # It would stay here anyway.
            if not is_junk and not is_beside:
                by_folder[path.parent].append(name)
        groups = [by_folder[folder] for folder in sorted(by_folder)[:_MAX_FOLDERS_NAMED]]
        if named := [name for names in groups for name in names[:_MAX_FILES_NAMED]]:
            more = sum(map(len, by_folder.values())) - len(named)
            self._notes.append(
                f"Left out, as git ignores them: {', '.join(named)}{f' and {more:,} more' if more else ''}. "
                "If a spider reads one, ship it with --include."
            )

    def _needed(self, overruled: set[_Why], beside: bool) -> Iterator[tuple[Path, str]]:
        for path, (why, _) in self._left_out.items():
            name = self._name(path)
            if why is _Why.BESIDE:
                place = self.mentions.of(name) if beside else None
            elif why is _Why.DEVELOPMENT:
                place = self._importer(path)
            else:
                place = self.mentions.of(name) if why in overruled and self._is_in_packages(path) else None
            if place:
                yield path, place

    def _importer(self, folder: Path) -> str | None:
        if folder.parent in (self._root, self._root / "src"):
            return self.mentions.imports.get(folder.name)
        return self.mentions.of_module(folder.name)

    def _walk(self, folder: Path, ignores: _Ignores | None) -> None:
        """With no `ignores`, the user has asked for this folder, whatever git thinks of it."""
        if ignores is not None:
            ignores = [*ignores, *_gitignore_in(folder)]
        for path in sorted(folder.iterdir()):
            name = self._name(path)
            as_pattern = f"{name}/" if path.is_dir() else name
            if name in self._files or _GENERATED.match_file(as_pattern):
                continue
            if self._exclude.match_file(as_pattern):
                self._idle = {text: one for text, one in self._idle.items() if not one.match_file(as_pattern)}
                continue
            if path.is_dir() and any((path / mark).exists() for mark in ("pyvenv.cfg", "conda-meta")):
                continue
            if why := self._objection(path, ignores):
                self._left_out[path] = why, ignores or []
            else:
                self._take(path, ignores)

    def _objection(self, path: Path, ignores: _Ignores | None) -> _Why | None:
        name = self._name(path)
        if path.suffix != ".py" and path.is_file() and os.access(path, os.R_OK) and is_secret(name, path):
            return _Why.SECRET
        if path.name.startswith("."):
            return _Why.HIDDEN
        if ignores is None:
            return None
        if _is_ignored(path, ignores):
            return _Why.IGNORED
        if path.is_dir() and _NOT_FOR_WORKERS.match_file(f"{name}/") and not self._is_in_tests(path):
            return _Why.DEVELOPMENT
        if self._packages_only and path.parent == self._root and not self._is_in_packages(path):
            return _Why.BESIDE
        return None

    def _take(self, path: Path, ignores: _Ignores | None) -> None:
        name = self._name(path)
        self._left_out.pop(path, None)
        if not path.exists():
            self._notes.append(f"{name} is left out because it is a link to nothing.")
            return
        if path.is_symlink():
            if any(parent.resolve().is_relative_to(path.resolve()) for parent in path.parents):
                self._notes.append(f"{name} is left out because it is a link to a folder above it.")
                return
            if not path.resolve().is_relative_to(self._root):
                self._notes.append(f"{name} is shipped as a copy of {path.resolve()}, outside the project.")
        if path.is_dir():
            self._walk(path, ignores)
        elif path.is_file() and name not in self._files:
            if not name.isprintable():
                raise CommandError(f"the file name {name!r} cannot be shipped. Rename it, or give --exclude.")
            self._add(name, path)
            if is_secret(name, path):
                self._notes.append(f"{name} is shipped although it may hold a secret.")

    def _add(self, name: str, file: Path | bytes) -> None:
        self._files[name] = file
        self._size += size_of(file)
        if self._size > MAX_BYTES:
            largest = max(self._files, key=lambda one: size_of(self._files[one]))
            raise CommandError(
                f"the project takes over {MAX_BYTES // 10**6} MB. Its largest file so far is {largest}. "
                "Leave out what the workers do not need, with --exclude or in .gitignore."
            )
        if len(self._files) > MAX_FILES:
            raise CommandError(
                f"the project has over {MAX_FILES:,} files, the last of them {name}. "
                "Leave out what the workers do not need, with --exclude or in .gitignore."
            )
        if name.endswith(".py"):
            self.mentions.read(name, content_of(file))

    def _add_config(self) -> None:
        """A worker lacks this shell's variables, so scrapy.cfg carries the choice of settings."""
        config, chosen, is_changed = config_in(self._root), settings_module(self._root), False
        default = config.get("settings", "default", fallback=None)
        if chosen and chosen != default:
            config.read_dict({"settings": {"default": chosen}})
            self._notes.append(f"The workers use the settings {chosen}, as this shell's variables choose.")
            is_changed = True
        for section in config.sections():  # Scrapyd's and Zyte's logins.
            if section.startswith("deploy") and {"username", "password"} & config[section].keys():
                is_changed = config.remove_section(section)
        config.write(text := io.StringIO())
        self._add(CONFIG, text.getvalue().encode() if is_changed else self._root / CONFIG)
        self.mentions.add_import(chosen or "", CONFIG)

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()

    def _is_in_packages(self, path: Path) -> bool:
        top = self._root / path.relative_to(self._root).parts[0]
        is_code = top.suffix == ".py" or top.name == "src" or (top / "__init__.py").exists()
        return is_code and not path.name.startswith(".")

    def _is_in_tests(self, path: Path) -> bool:
        """Such a folder is walked only if the code needs it, and then it is wanted whole."""
        return path.parent != self._root and _NOT_FOR_WORKERS.match_file(f"{self._name(path.parent)}/")


def _gitignore_in(folder: Path) -> _Ignores:
    if not (file := folder / ".gitignore").is_file():
        return []
    return [(folder, _patterns(file.read_text("utf-8-sig", "replace").splitlines(), str(file)))]


def _patterns(lines: Sequence[str], source: str) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(lines)
    except ValueError as error:
        raise CommandError(f"{source} has a pattern that cannot be read: {error}") from None


def _is_ignored(path: Path, ignores: _Ignores) -> bool:
    ending = "/" if path.is_dir() else ""
    for folder, patterns in reversed(ignores):
        if (verdict := patterns.check_file(path.relative_to(folder).as_posix() + ending).include) is not None:
            return verdict
    return False
