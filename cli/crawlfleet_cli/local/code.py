"""Unpacks the code in a manifest, so that the files which it writes end up where the user is."""

import io
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import CommandError
from ..terminal import note

_CONFIG = "scrapy.cfg"


def project_here() -> Path | None:
    """The folder with the nearest `scrapy.cfg`."""
    return next((folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / _CONFIG).exists()), None)


@contextmanager
def unpacked(
    code: dict[str, bytes] | None, folder: Path, *, keeps_files: bool = True
) -> Iterator[Path | None]:
    """Gives the folder that holds the code, or None if the project here is that code."""
    if code is None:
        yield None
        return
    files, project = _project_files(code), project_here()
    if project and files.get(Path(_CONFIG)) == (project / _CONFIG).read_bytes():
        if _holds(project, files):
            yield None
            return
        note("The manifest's code differs from the project here. The manifest's is what runs.")
        del files[Path(_CONFIG)]  # A worker enters a folder that has one, and this one is to stay here.
    folder.mkdir()
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    try:
        yield folder
    finally:
        if keeps_files:
            _keep_new_files(folder, files)


def _project_files(code: dict[str, bytes]) -> dict[Path, bytes]:
    """By their paths from the project's root."""
    if "project.zip" not in code:
        return {Path(name): content for name, content in code.items()}
    try:
        with zipfile.ZipFile(io.BytesIO(code["project.zip"])) as archive:
            files = {Path(one.filename): archive.read(one) for one in archive.infolist() if not one.is_dir()}
    except zipfile.BadZipFile as error:
        raise CommandError(f"the manifest's project.zip cannot be read: {error}.") from None
    if odd := [name for name in files if name.is_absolute() or ".." in name.parts]:
        raise CommandError(f"the manifest's project.zip holds {odd[0]}, which is outside the project.")
    root = min((name for name in files if name.name == _CONFIG), default=Path(_CONFIG)).parent
    return {name.relative_to(root): content for name, content in files.items() if name.is_relative_to(root)}


def _holds(folder: Path, files: dict[Path, bytes]) -> bool:
    return all((folder / name).is_file() and (folder / name).read_bytes() == files[name] for name in files)


def _keep_new_files(folder: Path, unpacked: dict[Path, bytes]) -> None:
    """Moves what the run wrote beside its code to the current folder, and replaces nothing there."""
    found = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    written = [
        name
        for name in found
        if "__pycache__" not in name.parts
        and (name not in unpacked or unpacked[name] != (folder / name).read_bytes())
    ]
    target = Path()
    if taken := next((name for name in written if name.exists()), None):
        target = Path(tempfile.mkdtemp(prefix="crawlfleet-files-", dir="."))
        note(f"{taken} exists already, so the files that the run wrote are in {target}")
    for name in written:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(folder / name, target / name)
