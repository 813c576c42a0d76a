"""How each database spells names, literals and the reading of a column."""

import math
import re
from fractions import Fraction

from icpath.errors import InputError


class Dialect:
    """Standard SQL, from which each database departs.

    Attributes
    ----------
    double : str
        The type float64.
    date, duration : str
        A column, which takes the place of ``{0}``, as float64 seconds in any session's time zone.
        A date counts from 1970, and is in UTC unless it has a zone of its own.
    nan : str or None
        A NaN that equals itself, if a column can hold one.
    layout : {"nested", "lateral", "repeated"}
        How an output refers to the score, while all the table's columns are selected too.
    lateral : str
        For that layout, joins the expressions ``{0}``, named ``{1}``, to the table as s, so that they are worked out
        once. A plain subquery would be copied into each of its uses.
    sorting : {"windows", "subqueries", "aggregates", "structs"}
        How a row's reasons are put in order.
    field, struct, descending, element : str
        For sorting by structs: a field by name and value, a struct of fields, an array of structs in falling order,
        and an array's element counted from 1, which is NULL past its end.
    row_number : str
        A number of its own for each row of a table.
    text_type : str
    greatest, least : str
        The functions that choose one of two numbers.
    """

    double = "DOUBLE PRECISION"
    date: str
    duration = "CAST({0} AS DOUBLE PRECISION)"
    nan: str | None = "CAST('NaN' AS DOUBLE PRECISION)"
    minus_infinity = "CAST('-Infinity' AS DOUBLE PRECISION)"
    layout = "nested"
    lateral: str
    sorting = "windows"
    field: str
    struct: str
    descending: str
    element: str
    row_number = "ROW_NUMBER() OVER ()"
    text_type = "VARCHAR"
    greatest, least = "GREATEST", "LEAST"

    def as_stored(self, name: str) -> bytes:
        """What two names share if the database takes them for the same."""
        return name.encode().lower()

    def name(self, name: str) -> str:
        if "\0" in name or not name:
            raise InputError(f"SQL cannot hold the name {name!r}.")
        return '"' + name.replace('"', '""') + '"'

    def table(self, name: str) -> str:
        return ".".join(map(self.name, name.split(".")))

    def text(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def fraction(self, digits: str) -> str:
        """A float64, given as Python prints it. A bare number would be a decimal, whose sums round otherwise."""
        return f"CAST('{digits}' AS DOUBLE PRECISION)"

    def whole(self, column: str) -> str:
        """A column of whole numbers, which may be too long for a float64."""
        return column

    def checked(self, column: str, name: str, value_type: str) -> str:
        """The column, in a form that raises an error at a value of another type."""
        return column

    def all_columns(self, outputs: list[str]) -> str:
        return "t.*"

    def check_levels(self, name: str, levels: list[str]) -> None:
        """Refuse levels of text that the database takes for the same."""


class _SQLite(Dialect):
    double, nan, minus_infinity, layout = "REAL", None, "-9e999", "repeated"
    sorting = "subqueries"
    greatest, least = "MAX", "MIN"
    # Its date functions round to the millisecond, so the fraction of a second is read apart.
    date = (
        "((STRFTIME('%s', SUBSTR({0}, 1, 19) || LTRIM(SUBSTR({0}, 20), '.0123456789')) * 1000000"
        " + ROUND(CAST('0' || SUBSTR({0}, 20, 7) AS REAL) * 1000000)) / 1000000)"
    )

    def fraction(self, digits: str) -> str:
        # It rounds twice as it parses, so digits almost halfway between two doubles, as 96.460839, can give the other.
        value = float(digits)
        distance = abs(Fraction(digits) - Fraction(value)) / Fraction(math.ulp(value))
        return digits if distance < 0.499 else f"{value:.17e}"

    def whole(self, column: str) -> str:
        return f"CAST({column} AS NUMERIC)"

    def checked(self, column: str, name: str, value_type: str) -> str:
        # Any column can hold text, which CAST would read as 0. A SELECT has no RAISE, but a bad JSON path is an error.
        is_wrong = f"CAST({column} AS NUMERIC) <> {column}"
        if value_type == "date":
            is_wrong = f"{column} IS NOT NULL AND JULIANDAY({column}) IS NULL"
        message = self.text(f"The column {name} must hold {value_type}s or NULL, not: ")
        return f"CASE WHEN {is_wrong} THEN JSON_EXTRACT('0', {message} || {column}) ELSE {column} END"


class _DuckDB(Dialect):
    date = "(EPOCH_US({0}) / 1e6)"
    duration = "(EPOCH_US(CAST(CAST({0} AS TEXT) AS INTERVAL)) / 1e6)"  # through text, to take times and seconds too
    sorting = "structs"
    field, struct = "{0} := {1}", "STRUCT_PACK({0})"
    descending, element = "LIST_REVERSE_SORT([{0}])", "{0}[{1}]"

    def fraction(self, digits: str) -> str:
        return digits if "e" in digits else f"{digits}e0"

    def all_columns(self, outputs: list[str]) -> str:
        names = ", ".join(f"LOWER({self.text(name)})" for name in outputs)
        return f"COLUMNS(lambda c: LOWER(c) NOT IN ({names}))"


class _Postgres(Dialect):
    date = "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)"
    duration = date.format("CAST(CAST({0} AS TEXT) AS INTERVAL)")  # through text, to take times and seconds too
    layout, sorting = "lateral", "aggregates"
    lateral = ", LATERAL (\nSELECT\n  {0}\nOFFSET 0\n) AS s"

    def as_stored(self, name: str) -> bytes:
        return name.encode()[:63]

    def text(self, text: str) -> str:
        # This form means the same whatever standard_conforming_strings is.
        return "E" + super().text(text.replace("\\", "\\\\")) if "\\" in text else super().text(text)

    def fraction(self, digits: str) -> str:
        return f"{digits}::FLOAT8"


class _Spark(Dialect):
    """It replaces ``${x}`` by a setting before it parses a query, inside quotes too."""

    double, nan, minus_infinity = "DOUBLE", "CAST('NaN' AS DOUBLE)", "CAST('-Infinity' AS DOUBLE)"
    # Its date functions move a time without a zone through the session's, which lacks an hour each spring.
    date = (
        "(UNIX_MICROS(IF(TYPEOF({0}) = 'timestamp', CAST({0} AS TIMESTAMP),"
        " CAST(CAST(CAST({0} AS TIMESTAMP_NTZ) AS STRING) || 'Z' AS TIMESTAMP))) / 1e6)"
    )
    duration = "CAST(CAST({0} AS DECIMAL(25, 6)) AS DOUBLE)"
    layout, sorting, text_type = "lateral", "structs", "STRING"
    lateral = "\nLATERAL VIEW INLINE(ARRAY(STRUCT(\n  {0}\n))) s AS {1}"
    field, struct = "{1} AS {0}", "STRUCT({0})"
    descending, element = "SORT_ARRAY(ARRAY({0}), FALSE)", "TRY_ELEMENT_AT({0}, {1})"

    def name(self, name: str) -> str:
        if "\0" in name or "${" in name or not name:
            raise InputError(f"Spark SQL cannot hold the name {name!r}. Rename it, and fit again.")
        return "`" + name.replace("`", "``") + "`"

    def text(self, text: str) -> str:
        return "'" + re.sub(r"[\\'${\x00-\x1f]", lambda found: f"\\u{ord(found[0]):04x}", text) + "'"

    def fraction(self, digits: str) -> str:
        return f"{digits}D"


class _Warehouse(Dialect):
    """A backslash escapes in any text."""

    def text(self, text: str) -> str:
        return super().text(text.replace("\\", "\\\\"))


class _Snowflake(_Warehouse):
    """It stores a name that was not quoted in capitals, and matches a quoted one exactly."""

    date = (
        "(CAST(DATE_PART(EPOCH_SECOND, {0}) * 1000000"
        " + FLOOR(DATE_PART(NANOSECOND, CAST({0} AS TIMESTAMP_NTZ)) / 1000) AS DOUBLE PRECISION) / 1000000)"
    )
    minus_infinity = "CAST('-inf' AS DOUBLE PRECISION)"
    row_number = "ROW_NUMBER() OVER (ORDER BY 1)"  # it demands an order, and reads the 1 as a constant

    def __init__(self, *, keeps_case: bool) -> None:
        self._keeps_case = keeps_case

    def _folded(self, name: str) -> str:
        return name.upper() if re.fullmatch("[A-Za-z_][A-Za-z0-9_$]*", name) and not self._keeps_case else name

    def as_stored(self, name: str) -> bytes:
        return self._folded(name).encode()

    def name(self, name: str) -> str:
        return super().name(self._folded(name))

    def text(self, text: str) -> str:
        return super().text(text).replace("\n", "\\n").replace("\r", "\\r")

    def table(self, name: str) -> str:
        parts = name.split(".")
        folding = _Snowflake(keeps_case=False)
        return ".".join(self.name(part[1:-1]) if _is_quoted(part) else folding.name(part) for part in parts)


class _Redshift(_Warehouse):
    # EXTRACT gives a timestamp without a zone as a 32-bit integer, so it is used only for one that prints with a zone.
    date = (
        "CASE WHEN CAST({0} AS VARCHAR) SIMILAR TO '%:%[+-]%' THEN CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)"
        " ELSE CAST(DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST({0} AS TIMESTAMP))"
        " AS DOUBLE PRECISION) / 1000000 END"
    )

    def as_stored(self, name: str) -> bytes:
        return name.encode().lower()[:127]

    def check_levels(self, name: str, levels: list[str]) -> None:
        if len({level.rstrip(" ") for level in levels}) < len(levels):
            raise InputError(
                f"Redshift ignores trailing spaces, so it cannot tell the levels of {name!r} apart. "
                "Strip them, and fit again."
            )


def _is_quoted(name: str) -> bool:
    return len(name) > 2 and name[0] == name[-1] == '"'


_DIALECTS: dict[str, type[Dialect]] = {
    "sqlite": _SQLite,
    "duckdb": _DuckDB,
    "postgres": _Postgres,
    "postgresql": _Postgres,
    "snowflake": _Snowflake,
    "databricks": _Spark,
    "spark": _Spark,
    "redshift": _Redshift,
}
DIALECTS = tuple(_DIALECTS)


def dialect_for(name: str, table: str) -> Dialect:
    if name == "snowflake":
        return _Snowflake(keeps_case=any(map(_is_quoted, table.split("."))))
    return _DIALECTS[name]()
