"""Numbers, dates and missing values as people write them."""

import re

import polars as pl

# In a column of text only the spellings that could hardly be a level count as missing.
MISSING_AMONG_TEXT = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", "#N/A", "<NA>", "\\N")
MISSING_AMONG_VALUES = frozenset(
    {text.casefold() for text in MISSING_AMONG_TEXT}
    | {"none", "nil", "nat", "-nan", "n.a.", "n/d", "missing", ".", "..", "-", "--", "---", "\u2013", "\u2014"}
    | {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
DATE_ORDERS = ("ymd", "dmy", "mdy")

_CURRENCIES = "USD|EUR|GBP|CHF|JPY|AUD|CAD|NZD|SEK|NOK|DKK|PLN|CZK|INR|BRL|kr|zł|Kč"
UNIT = rf"(?:(?:US|[ACRS]|AU|CA|NZ|HK|MX)\$|\p{{Sc}}|%|{_CURRENCIES})"
LIMIT = r"^(?:[<>]=?|[≤≥]) *|\b ?\+$"  # the signs of <0.5, >= 200 and 90+
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_MONTH_NUMBERS = {month[:end]: str(number) for number, month in enumerate(_MONTHS.split("|"), 1) for end in (3, 4, 9)}
# A true minus, spaces that do not break, and a curly apostrophe.
_TYPOGRAPHY = {"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"}
_TYPOGRAPHY |= {chr(0xFEE0 + ord(each)): each for each in "0123456789.,+-<>%"}  # their full-width forms
_MONTH = "|".join(_MONTH_NUMBERS)
_YEAR = "(?:1[89]|2[01])[0-9]{2}"
_WHOLE_MONTH = f"^(?:({_MONTH})[-/., ]*|(0?[1-9]|1[0-2])[-/])({_YEAR})$|^({_YEAR})[-/ m]({_MONTH}|0[1-9]|1[0-2])$"
_DATE = (
    r"^(?<a>[0-9]{1,4}|[a-z]{3,9})[-/., ]+(?<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?<c>[0-9]{1,4})"
    r"(?:[t, ]+(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))? "
    r"?(?<half>[ap]m)?"
    r" ?(?:z|utc|(?<sign>[-+])(?<zone>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
_SHORT = {  # how each order is written with a two-digit year, which leaves out version numbers
    "ymd": r"^\d\d[-/]\d\d[-/]\d\d\b",
    "dmy": r"^(\d\d?[-/]\d\d?[-/]|\d\d\.\d\d\.|\d\d?[-/ ][a-z]+[-/ ])\d\d\b",
    "mdy": r"^(\d\d?[-/]\d\d?[-/]|[a-z]+ \d\d?,? )\d\d\b",
}
_VALUE = re.compile(
    rf"\W*([A-Z]{{1,2}}\$|{_CURRENCIES})?\W*\d[\d\W]*([eE][-+]?\d+|{_CURRENCIES}|T[\d:.+\-Z]+|[AP]M)?"
    rf"|\d\d?[- ][A-Za-z]{{3}}[- ]\d+|(?i:true|false|-?inf|{_WHOLE_MONTH}|({_MONTH})-\d\d)"
)


def is_value(cell: str) -> bool:
    """Whether a cell is some number or date, and so not a name."""
    return len(cell) < 100 and bool(_VALUE.fullmatch(cell.strip()))


def bare_numbers(cells: pl.Series) -> pl.Series:
    """Without currency, percent and limit signs, and with any way of writing a minus made plain."""
    bare = cells.str.replace_many(_TYPOGRAPHY).str.replace(f" *{UNIT} *", "").str.replace(LIMIT, "")
    return bare.str.replace(r"^\(([0-9., ']+)\)$|^([0-9., ']+)-$", "-${1}${2}")


def plain_numbers(bare: pl.Series, decimal: str) -> pl.Series:
    """As Python would write them, or null where a cell is no number under that decimal mark."""
    point, group = ("\\.", ",") if decimal == "." else (",", "\\.")
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}([{group} '][0-9]{{3}})+|[1-9][0-9]?({group}[0-9]{{2}})+{group}[0-9]{{3}}"
    valid = bare.str.contains(f"^[-+]?((({whole})({point}[0-9]*)?|{point}[0-9]+)([eE][-+]?[0-9]+)?|(?i:inf|infinity))$")
    plain = bare.str.replace_many({group[-1]: "", " ": "", "'": "", decimal: "."})
    return pl.select(pl.when(valid).then(plain)).to_series()


def dates(cells: pl.Series, order: str, latest_year: int | None = None) -> pl.Series:
    """Moments in UTC, or null. `order` is one of `DATE_ORDERS`, or a strftime format. A month is its first day.

    A two-digit year is the last such up to `latest_year`, or else one from 1970 to 2069.
    """
    if order not in DATE_ORDERS:
        found = cells.str.to_datetime(order, strict=False, time_unit="us")
        if latest_year and "%y" in order:
            found = found.dt.offset_by(((latest_year - found.dt.year()) // 100 * 100).cast(pl.String) + "y")
        return found.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    text = cells.str.to_lowercase().str.replace(_WHOLE_MONTH, "${3}${4}-${1}${2}${5}-1")
    parts, latest = dict(zip(order, map(pl.col, "abc"), strict=True)), latest_year or 2069
    fields = text.str.extract_groups(_DATE).struct.unnest().with_columns(short=text.str.contains(_SHORT[order]))

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    widened = (latest - (latest - parts["y"].cast(pl.Int32, strict=False)) % 100).cast(pl.String)
    year = pl.when(parts["y"].str.len_chars() == 4).then(parts["y"]).when("short").then(widened)
    iso = pl.concat_str(year, parts["m"].replace(_MONTH_NUMBERS), parts["d"], separator="-")
    day = iso.str.to_datetime("%Y-%m-%d", strict=False, time_unit="us")
    hour = (number("hour") % 12 + 12 * (pl.col("half") == "pm")).fill_null(number("hour"))
    zone = (number("zone") * 60 + number("zone_minute")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    microseconds = (((hour * 60 + number("minute") - zone) * 60 + number("second")) * 1e6).round().cast(pl.Int64)
    return fields.select(day + microseconds.cast(pl.Duration("us"))).to_series()


def look_like_dates(cells: pl.Series) -> pl.Series:
    is_time = cells.str.contains(r"^[0-9]+\.00\.")  # such as 18.00.00
    return cells.str.to_lowercase().str.contains(f"{_DATE}|{_WHOLE_MONTH}|^({_MONTH})-[0-9]{{2}}$") & ~is_time
