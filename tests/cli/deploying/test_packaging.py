import os
import random
import shutil

import pytest

from crawlfleet_cli.deploying import layout, packaging
from crawlfleet_cli.errors import CommandError
from crawlfleet_store.store import open_store
from kit.fleets import write_files
from kit.wheels import draft_of


def test_workers_get_code_and_data_and_each_doubtful_file_is_named(root, tmp_path):
    bare = set(packaging.whole_project(root).files)
    shipped = {
        "shop/reader.py": "from . import local_settings\nopen('cache/rates.csv')\nfrom api import build",
        "shop/rates.json": "",
        "shop/keep.log": "",
        "shop/ca.pem": "-----BEGIN CERTIFICATE-----",
        "data/größe 1.csv": "",
        "forced/a.txt": "",
        "shop/wanted.key": "",
    }
    unsaid = ["run.log", "data/b.tmp", "docs/a.md", "tests/__init__.py", "shop/tests/a.py", "build/lib/a.py"]
    unsaid += ["env/pyvenv.cfg", "env/lib/a.py", "shop/__pycache__/a.pyc", ".env.example", ".idea/a.xml"]
    named = {
        ".env": "TOKEN=secret",
        "shop/account.json": '{"private_key": "-----BEGIN PRIVATE KEY-----"}',
        "requirements.txt": "-i https://me:secret@127.0.0.1/simple",
        "shop/local_settings.py": "",
        "cache/rates.csv": "",
    }
    ignores = {"../.git/HEAD": "", "../.gitignore": "*.log\nforced/", "shop/.gitignore": "!keep.log\nlocal_*"}
    ignores[".gitignore"] = "cache/\n/data/*.tmp\r\n"
    config = "[settings]\ndefault = shop.settings\n[deploy:live]\npassword = secret"
    write_files(root, shipped | dict.fromkeys(unsaid, "") | named | ignores | {"scrapy.cfg": config})
    write_files(tmp_path, {"library/a.py": ""})
    links = {"linked": "../library", "shop/loop": "..", "broken": "absent", "innocent.txt": ".env"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")

    project = packaging.whole_project(root, [root / "forced", root / "shop/wanted.key"], ["docs"])

    assert project.files.keys() == bare | shipped.keys() | {"linked/a.py"}
    assert b"secret" not in project.files["scrapy.cfg"]
    notes = {note.split()[0]: note for note in project.notes}
    assert notes.keys() == named.keys() - {"cache/rates.csv"} | {"cache", "shop/wanted.key", *links}
    assert notes["shop/local_settings.py"] == (
        "shop/local_settings.py is left out because git ignores it, but shop/reader.py, line 1 names it. "
        "--include shop/local_settings.py ships it."
    )


def test_ignored_neighbours_and_the_variables_of_env_are_named(root):
    ignored = ["data/extra.jsonl", "data/run.log", "out/a.csv", *(f"{n}.jsonl" for n in range(7))]
    files = {
        ".gitignore": "*.jsonl\n*.log\nout/",
        ".env": "CURRENCY=hush\nexport TOKEN = hush\nUNUSED=hush\n# REGION=hush",
        "shop/reader.py": "glob('data/*.jsonl'), getenv('CURRENCY'), environ['TOKEN'], getenv('REGION')",
    }
    write_files(root, files | dict.fromkeys(ignored, ""))

    _, variables, neighbours = notes = packaging.whole_project(root).notes

    assert "of .env: CURRENCY, TOKEN. " in variables
    assert "hush" not in str(notes)
    assert ": 0.jsonl, 1.jsonl, 2.jsonl, 3.jsonl, 4.jsonl, data/extra.jsonl and 3 more. " in neighbours


def test_an_exclude_may_start_at_the_current_folder(root, monkeypatch):
    write_files(root, dict.fromkeys(["a.csv", "b.csv", "[d]/a.csv", "[d]/b.csv"], ""))
    monkeypatch.chdir(root / "[d]")
    patterns = [layout.pattern_from_root(one) for one in ("./a.csv", "../b.csv", "typo.csv")]

    project = packaging.whole_project(root, exclude=patterns)

    assert [name for name in project.files if name.endswith(".csv")] == ["[d]/b.csv", "a.csv"]
    assert project.idle_excludes == ["typo.csv"]


def test_a_project_named_test_in_an_ignored_folder_is_shipped(tmp_path):
    files = {"scrapy.cfg": "[settings]\ndefault = test.settings", "test/__init__.py": "", "test/a.csv": ""}
    write_files(tmp_path / "scratch", files | {"../.git/HEAD": "", "../.gitignore": "scratch/"})
    assert packaging.whole_project(tmp_path / "scratch").files.keys() == files.keys()


def test_a_project_past_the_limit_is_refused_unread(root):
    with (root / "dump.bin").open("wb") as file:
        file.truncate(10**11)
    with pytest.raises(CommandError, match=r"over 500 MB\. Its largest file so far is dump\.bin"):
        packaging.whole_project(root)


def test_a_copy_is_the_same_bundle_and_an_edit_sends_only_the_code(root, tmp_path):
    store = open_store(str(tmp_path / "store"), create=True)
    for number, size in enumerate([1_500_000, *[20_000] * 40]):
        (root / f"shop/{number}.bin").write_bytes(random.randbytes(size))
    first = draft_of(root)
    assert first.send(store) == first.bundle.parts

    copy = shutil.copytree(root, tmp_path / "copy", copy_function=shutil.copyfile)
    (copy / "scrapy.cfg").chmod(0o600)
    assert draft_of(copy).bundle.hash == first.bundle.hash

    (copy / "shop/settings.py").write_text("DOWNLOAD_DELAY = 1")
    (sent,) = draft_of(copy).send(store)
    assert sent.bytes < 1000
