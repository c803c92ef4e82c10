import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from crawlfleet_cli.deploying import packaging, requirements, spiders
from crawlfleet_cli.deploying.crawl_names import crawl_names, is_valid
from crawlfleet_cli.errors import CommandError
from kit.fleets import write_files


def spider(name, before=""):
    return f"import scrapy\n{before}\nclass One(scrapy.Spider):\n    name = {name!r}"


def find(root):
    return spiders.find(packaging.whole_project(root), requirements.read(root), None)


def test_each_spider_is_listed_or_its_fault_is_named(root, index):
    index.add("not-here", files={"not_here.py": ""})
    modules = {
        "a_syntax": "\ndef (",
        "b_exits": "import sys\nsys.exit('no token')",
        "c_lacks": spider("lacks", "import nowhere"),
        "draft": spider("draft"),
        "draft_2": "def (",
        "nested/__init__": "print('chatter')\ntry: import hypothesis\nexcept ImportError: pass",
        "nested/books": spider("books", "import pytest, yaml"),
        "required": spider("required", "import not_here"),
        "twin_1": spider("twin"),
        "twin_2": spider("twin"),
    }
    write_files(root, {f"shop/spiders/{name}.py": text for name, text in modules.items()})
    write_files(root, {"requirements.txt": "not-here", ".gitignore": "draft*.py"})

    found = find(root)

    assert found.names == ["books", "required"]
    assert (found.left_out, found.unread) == (["draft"], ["shop.spiders.draft_2"])
    places = ["a_syntax.py, line 2", "b_exits.py, line 2", "c_lacks.py, line 2"]
    places += ["twin_1.py, line 3 and shop/spiders/twin_2.py, line 3"]
    assert all(f"shop/spiders/{place}" in fault for place, fault in zip(places, found.faults, strict=True))
    assert "add it to the project's requirements." in found.faults[2]
    assert [note for note in found.notes if "not_here" not in note] == [
        "shop/spiders/nested/books.py, line 2 imports pytest, which the workers will lack. "
        "Add pytest to the project's requirements.",
        'The spider "draft" is left out, as its file shop/spiders/draft.py is.',
    ]


def test_a_broken_component_is_named_from_the_root_of_a_src_layout(root):
    pipelines = {"shop.syntax.A": 1, "nowhere.B": 2, "shop.draft.C": 3, "off.D": None, "shop.fine.E": 4}
    custom = "\n    custom_settings = {'EXTENSIONS': {'shop.fine.Typo': 1}}"
    files = {
        "shop/settings.py": f"SPIDER_MODULES = ['shop.spiders']\nITEM_PIPELINES = {pipelines}",
        "shop/syntax.py": "\n\ndef (",
        "shop/draft.py": "class C: pass",
        "shop/fine.py": "class E: pass",
        "shop/spiders/books.py": spider("books") + custom,
        "shop/spiders/draft.py": spider("draft") + custom.replace("Typo", "Unused"),
        "shop/spiders/toys.py": "import nowhere",
        ".gitignore": "draft.py",
    }
    write_files(root, files)
    (root / "src").mkdir()
    (root / "shop").rename(root / "src/shop")

    expected = [
        "(src/shop/spiders/toys.py, line 1)",
        "(src/shop/syntax.py, line 3)",
        "nowhere.B, named in src/shop/settings.py, line 2, cannot be imported",
        "shop.draft.C, named in src/shop/settings.py, line 2, is in a file that is left out",
        "shop.fine.Typo, named in src/shop/spiders/books.py, line 5, cannot be imported",
    ]
    for words, fault in zip(expected, find(root).faults, strict=True):
        assert words in fault


def test_settings_that_cannot_be_imported_are_named(root):
    write_files(root, {"shop/settings.py": "import os\nKEY = os.environ['SHOP_KEY']"})
    with pytest.raises(CommandError, match=r"KeyError: 'SHOP_KEY' \(shop/settings\.py, line 2\)"):
        find(root)


def test_a_crawl_is_named_after_its_spider_and_keeps_that_name():
    first = crawl_names(["new_books", "Example.com", "58", "bücher"])
    assert first == {
        "new_books": "new-books",
        "Example.com": "example-com",
        "58": "spider-58-6208ef0f",
        "bücher": f"bucher-{first['bücher'][-8:]}",
    }
    later = crawl_names([*first, "new-books", "other"], first, taken=["other"])
    assert later.items() >= first.items()
    assert later["new-books"].startswith("new-books-")
    assert later["other"].startswith("other-")


@settings(max_examples=30, deadline=None)
@given(st.lists(st.text("aA_-1é", min_size=1, max_size=3) | st.text(min_size=1), unique=True))
@example(["x" * 60, "x" * 61, "a_b", "a-b", "A.b", "书"])
def test_any_spiders_get_valid_and_different_names_in_any_order(names):
    found = crawl_names(names)
    assert all(map(is_valid, found.values()))
    assert len(set(found.values())) == len(names)
    assert found == crawl_names(names[::-1])
