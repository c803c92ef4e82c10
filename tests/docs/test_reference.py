"""The reference names everything that a user can set, call or read."""

import re
import subprocess
import sys
from pathlib import Path

import yaml

from crawlfleet_worker.extensions.misspelt_settings import KNOWN
from testbed.providers import CHECKOUT

CHART = CHECKOUT / "charts/crawlfleet"
FLAG = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")


def reference(page):
    return (CHECKOUT / "docs/reference" / page).read_text()


def words_in_code(page):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", reference(page)))))


def help_rows(*command):
    """What stands before the description in each row of the tables that `--help` prints."""
    program = Path(sys.executable).with_name("crawlfleet")
    env = {"COLUMNS": "300", "PYTHONIOENCODING": "utf-8", "PYTHONPATH": ":".join(sys.path)}
    text = subprocess.check_output([program, *command, "--help"], env=env, encoding="utf-8")
    return re.findall(r"^│ [ *]*((?:-\S+ +)+|[a-z][a-z-]* )", text, re.MULTILINE)


def test_every_fleet_setting_is_in_the_reference():
    files = [
        file
        for part in ("frontier", "store", "handover", "worker", "operator", "client", "cli")
        for file in CHECKOUT.glob(f"{part}/**/*.py")
    ]
    source = "".join(file.read_text() for file in files)
    # A setting is either named in a string, or declared as a typed field in lower case.
    named = re.findall(r"""["'](FLEET_\w*[A-Z])["']""", source)
    declared = re.findall(r"^ +(fleet_\w+): ", source, re.MULTILINE)
    settings = {name.upper() for name in named + declared}

    assert {"FLEET_LEASE_SECONDS", "FLEET_ITEM_KEY"} <= settings
    assert settings - words_in_code("settings.md") == set()
    assert settings - KNOWN == set(), "add it to misspelt_settings.py"


def test_every_command_is_in_the_reference_with_its_flags():
    general, *rest = re.split(r"^### (.+)$", reference("commands.md"), flags=re.MULTILINE)
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    rows = help_rows()
    commands = {row.strip() for row in rows if not row.startswith("-")}
    general_flags = set(FLAG.findall(" ".join(rows)))

    assert commands == set(sections)
    assert {"-n", "--redis-url"} <= general_flags <= set(FLAG.findall(general))
    for command in commands:
        flags = set(FLAG.findall(" ".join(help_rows(command))))
        assert flags - general_flags == set(FLAG.findall(sections[command])) - general_flags, command


def test_every_field_of_a_crawl_and_a_project_is_in_the_reference():
    def fields(schema):
        for name, field in schema.get("properties", {}).items():
            yield name
            if not field.get("description", "").startswith("As on a") and name != "conditions":
                yield from fields(field.get("items", field))

    def names_in(plural):
        crd = yaml.safe_load((CHECKOUT / f"crds/{plural}.crawlfleet.dev.yaml").read_text())
        return set(fields(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]))

    names = names_in("crawls")

    assert {"requestsPerWorker", "limitedBy"} <= names
    assert names - words_in_code("crawl.md") == set()
    assert names_in("crawlprojects") - names - words_in_code("project.md") == set()


def test_every_chart_value_is_in_the_reference():
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    names = {f"{top}.{name}" for top, group in values.items() if isinstance(group, dict) for name in group}
    names |= {top for top, value in values.items() if not isinstance(value, dict)}

    assert {name for name in names if f"`{name}`" not in reference("chart.md")} == set()
