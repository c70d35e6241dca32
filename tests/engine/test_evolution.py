from kafka2bq.mapping import Column, Layout, columns_for, evolve
from tests.engine.support import NO_METADATA, array, map_of, parse, record, sql, struct


def evolved(table, spec, **options):
    return evolve(table, parse(spec), NO_METADATA, **options)


def test_fields_are_added_at_any_depth_and_none_is_dropped():
    old = record(gone="int", list=array(record("L", a="int")), map=map_of(record("M", a="int")))
    new = record(list=array(record("L", a="int", b="int")), map=map_of(record("M", b="int")), fresh="string")

    evolution = evolved(columns_for(parse(old), NO_METADATA), new)

    assert evolution.added == ("list.b", "map.value.b", "fresh")
    assert sql(*evolution.columns) == (
        "gone INT64, list ARRAY<STRUCT<a INT64, b INT64>>, "
        "map ARRAY<STRUCT<key STRING, value STRUCT<a INT64, b INT64>>>, fresh STRING"
    )


def test_union_gains_a_branch():
    table = columns_for(parse(record(a=["int", "string"])), NO_METADATA)

    assert evolved(table, record(a=["int", "boolean", "string"])).added == ("a.boolean",)


def test_every_version_writes_to_the_evolved_table(engine):
    old, new = record(a="int", b="int"), record(c="int", a="int")
    table = evolved(columns_for(parse(old), NO_METADATA), new).columns

    assert engine.row(old, b"\2\4", table=table) == {"a": 1, "b": 2}
    assert engine.row(new, b"\2\4", table=table) == {"c": 1, "a": 2}


def test_column_is_never_retyped_or_added_again_in_another_case():
    table = (Column("AMOUNT", "INT64"),)

    evolution = evolved(table, record(amount="string"))

    assert (evolution.columns, evolution.added) == (table, ())


def test_required_columns_that_may_get_no_value_are_relaxed_if_allowed():
    table = (
        *(Column(name, "INT64", "REQUIRED") for name in ("kept", "absent", "nullable")),
        Column("defaulted", "INT64", "REQUIRED", extra={"defaultValueExpression": "0"}),
    )
    spec = record(kept="int", nullable=["null", "int"])

    evolution = evolved(table, spec)

    assert evolution.relaxed == ("absent", "nullable")
    assert [column.mode for column in evolution.columns] == ["REQUIRED", "NULLABLE", "NULLABLE", "REQUIRED"]
    assert evolved(table, spec, relax=False).columns == table


def test_what_others_set_survives():
    resource = {
        "name": "a",
        "type": "STRING",
        "mode": "NULLABLE",
        "description": "Theirs",
        "policyTags": {"names": ["pii"]},
    }

    evolution = evolved([Column.from_api(resource)], record(a="string", b="int"))

    assert evolution.columns[0].to_api() == resource


def test_metadata_column_is_added_to_a_table_without_it():
    assert evolve([Column("a", "INT64")], parse(record(a="int")), Layout()).added == ("_kafka",)


def test_ddl_makes_the_change_and_lists_what_it_cannot_reach():
    table = Column("id", "INT64", "REQUIRED"), struct("page", Column("url", "STRING", "REQUIRED"))

    evolution = evolved(table, record(page=record("Page", title="string"), tags=array("string")))

    assert evolution.ddl("shop.orders").splitlines() == [
        "ALTER TABLE `shop.orders` ADD COLUMN IF NOT EXISTS `tags` ARRAY<STRING>;",
        "ALTER TABLE `shop.orders` ALTER COLUMN `id` DROP NOT NULL;",
        "-- DDL cannot change nested fields. With `bq update`, in `shop.orders`:",
        "--   add `page.title` STRING",
        "--   make `page.url` NULLABLE",
    ]


def test_names_stay_text_in_ddl_and_its_comments():
    name = "t`;\rDROP\nTABLE\u2028x\\"
    table = (struct("page", Column("url", "STRING")),)

    ddl = evolved(table, record(**{name: "int"}, page=record("Page", **{name: "int"}))).ddl(name)

    quoted = r"`t\`;\U0000000dDROP\U0000000aTABLE\U00002028x\\`"
    assert ddl.splitlines() == [
        f"ALTER TABLE {quoted} ADD COLUMN IF NOT EXISTS `t___DROP_TABLE_x_` INT64;",
        f"-- DDL cannot change nested fields. With `bq update`, in {quoted}:",
        "--   add `page.t___DROP_TABLE_x_` INT64",
    ]
