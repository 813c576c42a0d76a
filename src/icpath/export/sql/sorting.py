"""How each database sorts a row's features by cost, to find its reasons.

Comparing each feature with each other needs no sort, but the query grows with the square of their number, and the
plan of an engine that inlines subqueries with the cube. Here each cost is written once, and in SQLite once an output.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from icpath.export.sql.dialects import Dialect

# For each of "cost", "place", "feature" and any "label" and "code", one expression for each feature.
Candidates = dict[str, list[str]]


@dataclass(frozen=True)
class Sorting:
    """The parts of a query that put the candidates in order: the greatest cost first, and then the earliest place.

    Attributes
    ----------
    source : str
        What follows FROM, in which t is the table.
    pick : callable
        The expression for one kind of value of the candidate at a rank. It is NULL unless that one's cost is positive.
    helpers : dict
        Expressions by name, to be selected beside the score in the subquery s, but left out of the result.
    added : tuple of str
        The columns that `source` adds to the table, which are left out too.
    closing : str
        What follows the outermost FROM clause.
    """

    source: str
    pick: Callable[[str, int], str]
    helpers: dict[str, str] = field(default_factory=dict)
    added: tuple[str, ...] = ()
    closing: str = ""


def _rows(candidates: Candidates) -> str:
    return ",".join(f"\n    ({', '.join(row)})" for row in zip(*candidates.values(), strict=True))


def by_subqueries(candidates: Candidates, table: str, dialect: Dialect) -> Sorting:
    """SQLite has neither arrays nor lateral joins. It numbers the columns of VALUES, and cannot name them."""
    columns = {kind: f"c.column{number}" for number, kind in enumerate(candidates, 1)}
    in_order = f"FROM (VALUES{_rows(candidates)}\n  ) AS c WHERE c.column1 > 0 ORDER BY c.column1 DESC, c.column2"
    return Sorting(f"{table} AS t", lambda kind, rank: f"(SELECT {columns[kind]} {in_order} LIMIT 1 OFFSET {rank - 1})")


def by_aggregates(candidates: Candidates, table: str, dialect: Dialect) -> Sorting:
    """PostgreSQL gathers one array of each kind."""
    arrays = ",\n  ".join(f"ARRAY_AGG(c.{kind} ORDER BY c.cost DESC, c.place) AS {kind}" for kind in candidates)
    rows = f"(VALUES{_rows(candidates)}\n) AS c ({', '.join(candidates)})"
    source = f"{table} AS t, LATERAL (\nSELECT\n  {arrays}\nFROM {rows}\nWHERE c.cost > 0\n) AS r"
    return Sorting(source, lambda kind, rank: f"r.{kind}[{rank}]")


def by_structs(candidates: Candidates, table: str, dialect: Dialect) -> Sorting:
    """DuckDB and Spark sort an array of structs, which compare field by field. The places fall, as the order does."""
    falling = candidates | {"place": [f"-{place}" for place in candidates["place"]]}
    fields = (map(dialect.field.format, falling, row) for row in zip(*falling.values(), strict=True))
    structs = ",".join("\n    " + dialect.struct.format(", ".join(each)) for each in fields)
    name = dialect.name("icpath reasons")

    def pick(kind: str, rank: int) -> str:
        struct = dialect.element.format(f"s.{name}", rank)
        return f"CASE WHEN {struct}.cost > 0 THEN {struct}.{kind} END"

    return Sorting(f"{table} AS t", pick, {name: dialect.descending.format(structs)})


def by_windows(candidates: Candidates, table: str, dialect: Dialect) -> Sorting:
    """Each row is numbered and copied once for each feature. A window sorts its copies, and the first is kept.

    Snowflake and Redshift restrict correlated subqueries, and their manuals give no order for arrays within arrays.
    """
    names = {kind: dialect.name(f"icpath {kind}") for kind in ("row", *candidates)}
    row, cost, place = (f"s.{names[kind]}" for kind in ("row", "cost", "place"))
    numbered = f"SELECT t.*, {dialect.row_number} AS {names['row']} FROM {table} AS t"
    places = " UNION ALL ".join(f"SELECT {each} AS place" for each in candidates["place"])
    helpers = {}
    for kind, values in candidates.items():
        whens = "".join(f"\n    WHEN {each} THEN {value}" for each, value in enumerate(values, 1))
        helpers[names[kind]] = f"CASE p.place{whens}\n  END"
    window = f"PARTITION BY {row} ORDER BY {cost} DESC, {place}"
    window += " ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"

    def pick(kind: str, rank: int) -> str:
        return f"NTH_VALUE(CASE WHEN {cost} > 0 THEN s.{names[kind]} END, {rank}) OVER ({window})"

    source = f"({numbered}) AS t\nCROSS JOIN ({places}) AS p"
    return Sorting(source, pick, helpers, (names["row"],), f"\nWHERE {place} = 1 ORDER BY {row}")


SORTINGS = {"subqueries": by_subqueries, "aggregates": by_aggregates, "structs": by_structs, "windows": by_windows}
