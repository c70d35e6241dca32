"""Which changes to a table make the rows that were encoded for it stale."""

import pytest

from kafka2bq.mapping import Column, TableSchema

AMOUNT = {"name": "amount", "type": "NUMERIC"}


def schemas(created=0, **changes):
    """With the column at the top, and within a record."""
    column = AMOUNT | changes
    tables = column, {"name": "order", "type": "RECORD", "fields": [column]}
    return [TableSchema.of([Column.from_api(each)], created) for each in tables]


@pytest.mark.parametrize(
    "change",
    [
        {"description": "In cents."},
        {"policyTags": {"names": ["projects/p/locations/eu/taxonomies/1/policyTags/2"]}},
        {"type": "DECIMAL", "mode": "NULLABLE"},
    ],
    ids=["description", "policy tag", "spelling"],
)
def test_change_that_does_not_concern_rows_leaves_it_equal(change):
    assert schemas(**change) == schemas()


@pytest.mark.parametrize(
    "change",
    [
        {"name": "total"},
        {"type": "BIGNUMERIC"},
        {"mode": "REQUIRED"},
        {"precision": "9"},
        {"scale": "2"},
        {"defaultValueExpression": "0"},
        {"created": 1},
    ],
    ids=lambda change: next(iter(change)),
)
def test_change_that_concerns_rows_makes_it_differ(change):
    assert [after == before for after, before in zip(schemas(**change), schemas(), strict=True)] == [
        False
    ] * 2
