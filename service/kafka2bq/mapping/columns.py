"""The columns of a BigQuery table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from sys import intern
from typing import Any, Literal, Self

from kafka2bq.limits import NUMERIC_DIGITS, Digits

Output = Literal["json", "protobuf"]  # for insertAll, and for the Storage Write API

_ENCODED_BY = ("precision", "scale", "defaultValueExpression")
_SYNONYMS = {
    "INTEGER": "INT64",
    "FLOAT": "FLOAT64",
    "BOOLEAN": "BOOL",
    "STRUCT": "RECORD",
    "DECIMAL": "NUMERIC",
    "BIGDECIMAL": "BIGNUMERIC",
}


@dataclass(frozen=True, slots=True)
class Layout:
    """What a row holds besides the message's own fields, and how it is written."""

    metadata_column: str | None = "_kafka"
    output: Output = "json"
    insert_ids: bool = True  # only JSON rows have them
    upserts: bool = False  # If so, each row has the pseudo-columns of change data capture.


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: str
    mode: str = "NULLABLE"
    fields: tuple["Column", ...] = ()
    description: str | None = None
    # A patch replaces the whole schema, so whatever others have set must travel back with it.
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "type", intern(_SYNONYMS.get(self.type.upper(), self.type.upper())))

    @classmethod
    def from_api(cls, resource: Mapping[str, Any]) -> Self:
        rest = dict(resource)
        return cls(
            name=rest.pop("name"),
            type=rest.pop("type"),
            mode=intern((rest.pop("mode", None) or "NULLABLE").upper()),
            fields=tuple(map(cls.from_api, rest.pop("fields", None) or ())),
            description=rest.pop("description", None),
            extra=rest or {},  # An emptied dict keeps its size, and columns are many.
        )

    def to_api(self) -> dict[str, Any]:
        resource: dict[str, Any] = {"name": self.name, "type": self.type, "mode": self.mode, **self.extra}
        if self.description is not None:
            resource["description"] = self.description
        if self.fields:
            resource["fields"] = [column.to_api() for column in self.fields]
        return resource

    @property
    def has_default(self) -> bool:
        return bool(self.extra.get("defaultValueExpression"))

    @property
    def needs_value(self) -> bool:
        """Whether BigQuery rejects a row that leaves this column out."""
        return self.mode == "REQUIRED" and not self.has_default

    @property
    def digits(self) -> Digits:
        """The room in a NUMERIC or BIGNUMERIC column."""
        if self.extra.get("precision") is None:
            return NUMERIC_DIGITS[self.type]
        scale = int(self.extra.get("scale") or 0)
        return Digits(int(self.extra["precision"]) - scale, scale)

    @property
    def title(self) -> str:
        """What a message calls its type."""
        return f"REPEATED {self.type}" if self.mode == "REPEATED" else self.type

    @property
    def sql_type(self) -> str:
        element = self.type
        if self.type == "RECORD":
            element = f"STRUCT<{', '.join(f'{quote(each.name)} {each.sql_type}' for each in self.fields)}>"
        return f"ARRAY<{element}>" if self.mode == "REPEATED" else element


@dataclass(frozen=True, slots=True)
class TableSchema:
    """All of a table that decides how its rows are encoded. Descriptions and policy tags do not."""

    columns: tuple[Column, ...] = ()
    created: float = 0  # in seconds since 1970, so that a table that was made anew differs
    primary_key: tuple[str, ...] = ()  # only where rows are upserted

    @classmethod
    def of(cls, columns: Sequence[Column], created: float = 0, primary_key: Sequence[str] = ()) -> Self:
        return cls(tuple(map(_essence, columns)), created, tuple(primary_key))


def _essence(column: Column) -> Column:
    extra = {key: value for key, value in column.extra.items() if key in _ENCODED_BY}
    return Column(column.name, column.type, column.mode, tuple(map(_essence, column.fields)), extra=extra)


def count_columns(columns: Sequence[Column]) -> int:
    """As BigQuery counts them: a RECORD and each of its fields."""
    return sum(1 + count_columns(column.fields) for column in columns)


def quote(name: str) -> str:
    """A GoogleSQL identifier. It stays on one line, so it cannot end a comment either."""
    return f"`{''.join(map(_escape, name))}`"


def _escape(character: str) -> str:
    if character in "\\`":
        return f"\\{character}"
    return character if character.isprintable() else f"\\U{ord(character):08x}"
