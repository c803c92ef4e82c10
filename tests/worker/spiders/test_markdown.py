"""Fields that hold Markdown."""

import subprocess
import sys

import msgspec
import pytest
from scrapy.http import HtmlResponse, TextResponse

from crawlfleet_worker.runtime.errors import FatalError
from crawlfleet_worker.spiders import rules
from crawlfleet_worker.spiders.rules_spider import RulesSpider

URL = "http://docs.example/guide/tea.html"
AROUND = '<nav><a href="/">Home</a></nav>{}<footer>Copyright</footer>'


def spider_for(fields, **extract):
    given = msgspec.convert({"extract": [{"fields": fields} | extract]}, rules.Rules)
    rules.check(given)
    return RulesSpider("test", given, [URL])


def items(body, fields, head="", **extract):
    page = f"<html><head><title>Title</title>{head}</head><body>{body}</body></html>"
    output = spider_for(fields, **extract).parse(HtmlResponse(URL, body=page, encoding="latin-1"))
    return [{name: one[name] for name in fields} for one in output if isinstance(one, dict)]


def main_of(body, head=""):
    return items(body, {"text": {"markdown": "main"}}, head)[0]["text"]


@pytest.mark.parametrize("marked", ["<main>{}</main>tail", '<div role="main">{}</div>'])
def test_the_content_that_a_page_marks_as_main_keeps_its_structure(marked):
    content = """<h1>Thé</h1><script>track()</script>
        <p>See <a href="../pots.html">pots</a> and <b>2*3</b>.</p>
        <ul><li>One</li><li><img src="cup.png" alt="Cup"></li></ul><pre>if hot:\n    pour(a_b)</pre>
        <table><tr><th>Kind</th></tr><tr><td>Green</td></tr></table>"""

    assert main_of(AROUND.format("<main hidden>Old</main>" + marked.format(content))).split("\n\n") == [
        "# Thé",
        r"See [pots](http://docs.example/pots.html) and **2\*3**.",
        "- One\n- ![Cup](http://docs.example/guide/cup.png)",
        "```\nif hot:\n    pour(a_b)\n```",
        "| Kind |\n| --- |\n| Green |",
    ]


def test_markdown_reads_as_the_page_does():
    content = """<p>10<sup>2</sup> of H<sub>2</sub>O in a &lt;div&gt; if a &lt; b | c</p>
        <table><tr><th>a|b</th></tr><tr><td><code>int | List&lt;T&gt;</code></td></tr></table>
        <pre><code class="hljs language-c++">a | &lt;b&gt;</code></pre>"""

    assert main_of(f"<main>{content}</main>").split("\n\n") == [
        r"10<sup>2</sup> of H<sub>2</sub>O in a \<div> if a < b | c",
        "| a\\|b |\n| --- |\n| `int \\| List<T>` |",
        "```c++\na | <b>\n```",
    ]


def test_an_article_with_no_mark_is_found_among_its_menus():
    menu = "".join(f'<li><a href="/{number}">Menu {number}</a></li>' for number in range(20))
    prose = "".join(f"<p>Step {number}: warm the pot, and let the leaves steep.</p>" for number in range(9))
    post = f'<div class="post"><h2>Brewing</h2>{prose}<p>More on <a href="pots.html">pots</a> soon.</p></div>'

    text = main_of(f'<div class="menu"><ul>{menu}</ul></div>{post}')

    assert text.startswith("## Brewing\n\nStep 0") and "Menu" not in text
    assert text.endswith("More on [pots](http://docs.example/guide/pots.html) soon.")


def test_a_short_page_with_no_mark_loses_only_what_surrounds_it():
    body = AROUND.format('<h1>Teapot</h1><p>Brews <a href="t">tea</a>, <a href="http://[">badly</a>.</p>')

    assert main_of(body, '<base href="/v2/">') == (
        "# Teapot\n\nBrews [tea](http://docs.example/v2/t), [badly](http://[)."
    )
    assert main_of("") is None


def test_a_selector_gives_its_first_element_or_all_and_leaves_the_page_as_it_was():
    body = '<div><p><a href="a">A</a></p><p><i>B</i></p></div><div><p>C</p></div>'
    fields = {
        "whole": {"markdown": "main"},
        "first": {"markdown": "p"},
        "all": {"markdown": "p", "all": True},
        "none": {"markdown": "h1"},
        "href": {"css": "a::attr(href)"},
    }
    link = "[A](http://docs.example/guide/a)"

    assert items(body, fields, each="div") == [
        {"whole": f"{link}\n\n*B*", "first": link, "all": [link, "*B*"], "none": None, "href": "a"},
        {"whole": "C", "first": "C", "all": ["C"], "none": None, "href": None},
    ]


def test_json_has_no_markdown():
    response = TextResponse(URL, body=b'{"a": 1}')

    assert list(spider_for({"text": {"markdown": "main"}}).parse(response)) == [{"url": URL, "text": None}]


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ({"markdown": "main", "css": "p"}, "needs one of css, xpath and markdown"),
        ({"markdown": "p["}, "is not a valid CSS selector"),
        ({"markdown": ""}, "is not a valid CSS selector"),
        ({"markdown": "p::text, div"}, "must select elements"),
        ({"markdown": "p ::text"}, "must select elements"),
        ({"markdown": "a::attr(href)"}, "must select elements"),
    ],
)
def test_a_wrong_field_is_refused_by_its_place(field, cause):
    with pytest.raises(FatalError, match=rf"rules.extract\[0\].fields.text.*{cause}"):
        spider_for({"text": field})


def test_a_worker_that_makes_no_markdown_does_not_import_its_libraries():
    code = "import sys, crawlfleet_worker.bootstrap.launch; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert "crawlfleet_worker.spiders.markdown" in modules
    assert not {"trafilatura", "markdownify"} & set(modules)
