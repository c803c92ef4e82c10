import json

import pytest

from crawlfleet_handover.fields.gates import Gates, GoodRun, verdict
from crawlfleet_handover.fields.tally import Tally
from crawlfleet_store.fields import FieldSummary


def summary_of(required=(), **classes):
    tally = Tally(required)
    for name, items in classes.items():
        for number, item in enumerate(items):
            tally.add(json.dumps(item).encode(), name, f"http://shop/{number}")
    return tally.summary()


def shop(items=100, priced=None, **more):
    return [{"name": "x", "price": 1 if priced is None or n < priced else None} | more for n in range(items)]


def judged(required=None, max_drop=None, earlier=(), is_whole=True, **classes):
    gates = Gates.parse(required, max_drop)
    runs = [
        GoodRun(n, one if isinstance(one, FieldSummary) else summary_of(**one))
        for n, one in enumerate(earlier, 1)
    ]
    return gates.judge(summary_of(gates.paths, **classes), runs[::-1], is_whole=is_whole)


def failed(*arguments, **options):
    return [(one.item_class, one.field) for one in judged(*arguments, **options)]


@pytest.mark.parametrize(
    "given", [{"a.b": 1, "c": "1"}, '{"a[].b": 1, "c": 1.0}', "a.b, c", ["a.b", "c"], '["a.b", "c"]']
)
def test_required_fields_may_be_given_in_each_way_that_scrapy_knows(given):
    assert Gates.parse(given, "0.2") == Gates({"a.b": 1, "c": 1}, 0.2)


@pytest.mark.parametrize(
    ("required", "max_drop", "error"),
    [
        ({"price": 95}, None, "price in FLEET_REQUIRED_FIELDS is 95, .* For 95%, write 0.95"),
        ({"price": "0.5%"}, None, "For 0.5%, write 0.005"),
        ({"price": True}, None, "must be a share from 0 to 1$"),
        ({"price": "nan"}, None, "must be a share"),
        ({"": 1}, None, "no name"),
        ("{price: 0.95}", None, "takes names with shares"),
        ("price=0.95", None, "takes names with shares"),
        (0.95, None, "takes names with shares"),
        (None, "20", "FLEET_MAX_DROP is '20', .* write 0.2"),
        (None, -0.1, "must be a share"),
        (None, 1, "allows any drop"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(required, max_drop, error):
    with pytest.raises(ValueError, match=error):
        Gates.parse(required, max_drop)


def test_a_required_field_fails_below_its_share_with_figures_and_examples():
    assert failed({"price": 0.95}, dict=shop(priced=95)) == []
    assert verdict(judged({"price": 0.95}, dict=shop(priced=94))) == (
        "RequiredFieldsMissing",
        'The field "price" is filled in 94 of 100 items (94%); FLEET_REQUIRED_FIELDS asks for 95%. '
        "Examples: <http://shop/94>, <http://shop/95>, <http://shop/96>.",
    )


def test_a_misspelt_field_fails_and_the_message_suggests_the_right_one():
    for name, right in ("prcie", "price"), ("Product.Price", "price"), ("Prodcut.price", "Product.price"):
        assert f'Did you mean "{right}"?' in judged([name], Product=shop())[0].message


def test_a_field_is_required_of_each_class_that_has_it_or_of_the_one_named():
    classes = {"Product": shop(), "Offer": shop(priced=0), "Review": [{"stars": 5}]}

    assert failed(["price"], **classes) == [("Offer", "price")]
    assert failed(["Product.price", "Review.price"], **classes) == [("Review", "price")]


def test_no_items_fail_only_a_whole_run():
    assert failed(["price"], 0.2, [{"dict": shop()}]) == [(None, "price"), (None, None)]
    assert failed(["price"], 0.2, [{"dict": shop()}], is_whole=False) == []
    assert failed(None, 0.2, [{"dict": shop()}], is_whole=False, dict=shop(5, priced=0)) == [
        ("dict", "price")
    ]


def test_the_item_count_is_held_against_the_median_of_the_baseline():
    earlier = [{"dict": shop(count)} for count in (100, 1000, 3)]

    assert failed(None, 0.3, earlier, dict=shop(70)) == []
    assert verdict(judged(None, 0.3, earlier, dict=shop(69))) == (
        "BelowBaseline",
        "The run has 69 items, against 100 in runs 1, 2, 3, and FLEET_MAX_DROP allows 30% less.",
    )
    assert failed(None, 0.3, [FieldSummary(uncounted=100)], dict=shop(69, priced=0)) == [(None, None)]
    incremental = [GoodRun(1, summary_of(dict=shop()), incremental=True)]
    assert Gates(max_drop=0.3).judge(summary_of(dict=shop(5)), incremental) == []


def test_a_field_that_falls_or_vanishes_is_named_once_even_if_the_class_is_renamed():
    earlier = [{"dict": shop()}, {"dict": shop()}, {"dict": shop(seller={"name": "x"}, sku=1)}]

    assert failed(None, 0.2, earlier, Product=shop(priced=80, sku=1)) == [("Product", "seller")]
    assert failed({"price": 0.9, "seller": 0}, 0.2, earlier, dict=shop(priced=79, sku=1)) == [
        ("dict", "price")
    ]
    assert judged(None, 0.2, earlier, dict=shop(priced=79))[0].message.startswith(
        'The field "price" is filled in 79 of 100 items (79%); it was 100% in runs 1, 2, 3, and '
        "FLEET_MAX_DROP allows 20% less. Examples: <http://shop/79>"
    )


def test_another_kind_of_item_is_not_taken_for_a_renamed_class():
    assert failed(None, 0.2, [{"Product": shop()}], is_whole=False, Review=[{"name": "x", "stars": 5}]) == []


def test_a_class_that_vanishes_fails_though_it_was_few_of_the_items():
    earlier = [{"Product": shop(1000), "Seller": shop(20), "Notice": shop(2)}]

    assert failed(None, 0.2, earlier, Product=shop(1000)) == [("Seller", None)]


def test_rare_fields_and_names_that_are_data_fail_no_run():
    def night(first):
        return [{"url": "u", f"sku{n}": 1, "stock": {f"shop{n}": 1}} for n in range(first, first + 500)]

    assert failed(None, 0.2, [{"dict": night(0)}], dict=night(500)) == []
    assert failed(None, 0.2, [{"dict": shop(1000, priced=4)}], dict=shop(1000, priced=0)) == []
    assert failed(None, 0.2, [{"dict": shop(1000, priced=20)}], dict=shop(1000, priced=0)) == [
        ("dict", "price")
    ]
