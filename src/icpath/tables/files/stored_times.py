"""The dates, moments and durations of SAS, Stata and SPSS, which are plain numbers but for their display format."""

import re
from collections.abc import Mapping

import polars as pl

_DAY = 86400
# By a format's name: the type, and the seconds in one unit. The first that matches the name's start holds.
_SAS = {
    r"DATETIME|DATEAMPM|MDYAMPM|NLDATM|EURDFDT|(B|E|IS)8601(D[NTXZ]|LX)": ("moment", 1),
    r"DT(DATE|MONYY|WKDATX|YEAR|YYQC|WEEKV)": ("moment", 1),
    r"(TOD|TIMEAMPM)\b": ("clock", 1),
    r"(TIME|HHMM|HOUR|MMSS|NLTIME|NLTIMAP)\b|(B|E|IS)8601(T[MXZ]|LZ)": ("duration", 1),
    r"(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?\b|NLDATE|EURDF|(B|E|IS)8601DA": ("date", _DAY),
    r"(DATE|DAY|DOWNAME|JULDAY|JULIAN|PDJUL[GI]|MONNAME|MONTH|MONYY|QTRR?|YEAR|YYMON|YYQZ)\b": ("date", _DAY),
    r"((WEEK|WORD)DAT[EX]|WEEKDAY|(YY)?WEEK[UVW]|MINGUO|NENGO|HDATE|HEBDATE)\b": ("date", _DAY),
}
_SPSS = {
    r"DATETIME|YMDHMS": ("moment", 1),
    r"[DM]?TIME": ("duration", 1),
    r"[AEJS]?DATE|QYR|MOYR|WKYR": ("date", 1),
}
_STATA = {
    r"%-?t[cC](?=.*[HhM])[HhMmSs:._aApP]+$": ("clock", 0.001),
    r"%-?t[cC]": ("moment", 0.001),
    r"%-?t?d": ("date", _DAY),
}
_FORMATS: dict[str, Mapping[str, tuple[str, float]]] = {
    "read_sav": _SPSS,
    "read_dta": _STATA,
    "read_sas7bdat": _SAS,
    "read_xport": _SAS,
}
_PERIODS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}  # Stata's %tw, %tm, %tq and %th count these from 1960


def as_times(numbers: pl.Series, display: str, reader: str) -> pl.Series | None:
    """None unless the format is one of time. A duration keeps its whole days, and a period is its first day."""
    origin = pl.datetime(1582, 10, 14) if reader == "read_sav" else pl.datetime(1960, 1, 1)
    if period := re.match(r"%-?t([wmqh])", display):
        per_year = _PERIODS_A_YEAR[period[1]]
        periods = pl.lit(numbers).floor()
        year, passed = 1960 + periods // per_year, periods % per_year
        if per_year == 52:  # the last week takes the year's odd days
            return pl.select(pl.date(year, 1, 1) + pl.duration(weeks=passed)).to_series()
        return pl.select(pl.date(year, 1 + passed * 12 // per_year, 1)).to_series()
    name = display if reader == "read_dta" else display.upper().rstrip("0123456789.")  # without its width
    for pattern, (kind, seconds) in _FORMATS[reader].items():
        if re.match(pattern, name):
            elapsed = (numbers * (seconds * 1e6)).round().cast(pl.Int64).cast(pl.Duration("us"))
            # A clock's format may also show the time of day of a whole moment.
            if kind == "duration" or (kind == "clock" and not (numbers.abs() * seconds > 366 * _DAY).any()):
                return elapsed
            moments = pl.select(origin + elapsed).to_series()
            return moments.dt.date() if kind == "date" else moments
    return None
