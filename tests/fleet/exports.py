"""Writes a fleet as an export, in any layout and spelling. Imports nothing from gpuclust."""

import csv
import dataclasses
import io

import numpy as np
import pandas as pd

LAYOUTS = "long", "date and clock", "date and period", "days", "rows", "columns", "nem12"


@dataclasses.dataclass(frozen=True)
class Style:
    delimiter: str = ","
    decimal: str = "."
    group: str = ""
    pad: str = ""
    case: object = str
    date: str = "%Y-%m-%d"
    clock: str = "%H:%M"
    between: str = " "
    ends: bool = False
    null: str = ""
    newline: str = "\n"
    quoting: int = csv.QUOTE_MINIMAL
    title: tuple = ()
    footer: tuple = ()
    fill_out: bool = False  # as a spreadsheet pads short lines
    blanks: bool = False
    trailing: bool = False
    bom: str = ""
    by_time: bool = False
    backwards: bool = False


TITLE = ("Consumption report",), ("Exported on", "2013-06-01"), ()
FOOTER = (), ("Source: the utility, all rights reserved",)
STYLES = {
    "plain": Style(),
    "semicolons": Style(";"),
    "tabs": Style("\t"),
    "bars": Style("|"),
    "decimal commas": Style(";", ","),
    "quoted decimal commas": Style(",", ","),
    "grouped with commas": Style(group=","),
    "grouped with points": Style(";", ",", "."),
    "grouped with spaces": Style(";", ",", "\u202f"),
    "padded": Style(pad=" "),
    "upper case": Style(case=str.upper),
    "lower case": Style(case=str.lower),
    "day first": Style(date="%d/%m/%Y"),
    "month first": Style(date="%m/%d/%Y", clock="%I:%M %p"),
    "points in dates": Style(";", ",", date="%d.%m.%Y"),
    "short years": Style(date="%d/%m/%y"),
    "month names": Style(date="%d-%b-%Y"),
    "long month names": Style(date="%B %d, %Y"),
    "year first with slashes": Style(date="%Y/%m/%d", clock="%H:%M:%S"),
    "compact dates": Style(date="%Y%m%d"),
    "ISO with T": Style(clock="%H:%M:%S.000", between="T"),
    "interval ends": Style(ends=True),
    "Null": Style(null="Null"),
    "#N/A": Style(null="#N/A"),
    "CRLF and BOM": Style(newline="\r\n", bom="\ufeff"),
    "CR": Style(newline="\r"),
    "all quoted": Style(quoting=csv.QUOTE_ALL),
    "title": Style(title=TITLE),
    "footer": Style(footer=FOOTER),
    "from a spreadsheet": Style(title=TITLE, footer=FOOTER, fill_out=True, blanks=True),
    "empty rows": Style(blanks=True),
    "trailing delimiters": Style(trailing=True),
    "sorted by time": Style(by_time=True),
    "newest first": Style(backwards=True),
}


def small_fleet(seed, n_meters=4, n_days=3, minutes=30, gaps=0.05):
    rng = np.random.default_rng(seed)
    steps = pd.date_range("2013-01-12", periods=n_days * 1440 // minutes, freq=f"{minutes}min")
    readings = rng.lognormal(4, 2, (n_meters, len(steps))).round(2)
    readings[rng.random(readings.shape) < gaps] = np.nan
    ids = [f"{k:05}" if seed % 2 else f"MAC{k}" for k in rng.permutation(900)[:n_meters]]
    return pd.DataFrame(readings, pd.Index(ids, name="meter_id"), steps)


def _rows(fleet, layout, style):
    def number(value):
        marks = str.maketrans({",": style.group, ".": style.decimal})
        return style.null if value != value else f"{value:,}".translate(marks)

    def stamp(time):
        return time.strftime(style.date + style.between + style.clock)

    starts = fleet.columns
    step = starts[1] - starts[0]
    times, n_periods = starts + step * int(style.ends), pd.Timedelta("1D") // step
    order = slice(None, None, -1 if style.backwards else 1)
    meters, steps = list(enumerate(fleet.index)), range(len(starts))[order]
    text = [[number(value) for value in row] for row in fleet.to_numpy().tolist()]
    if layout == "rows":
        rows = [[meter, *text[m][order]] for m, meter in meters]
        return ["Meter", *map(stamp, times[order])], rows
    if layout == "columns":
        rows = [[stamp(times[t]), *(row[t] for row in text)] for t in steps]
        return ["Time", *fleet.index], rows
    if layout == "nem12":
        rows = []
        for m, meter in meters:
            rows.append(["200", meter, "E1", "1", "E1", "", "", "kWh", str(step.seconds // 60), ""])
            for t in range(0, len(starts), n_periods)[order]:
                rows.append(
                    ["300", f"{starts[t]:%Y%m%d}", *text[m][t : t + n_periods], "A", "", "", "", ""]
                )
        return ["100", "NEM12", "201306010000", "MDP", "RETAILER"], [*rows, ["900"]]
    if layout == "days":
        header = ["Site", "Date", *times[:n_periods].strftime(style.clock)]
        when = {t: [starts[t].strftime(style.date)] for t in steps if t % n_periods == 0}
    elif layout == "long":
        header, when = ["Customer", "Time", "Energy"], {t: [stamp(times[t])] for t in steps}
    elif layout == "date and clock":
        header = ["Point", "Date", "Time", "Amount"]
        when = {t: [times[t].strftime(part) for part in (style.date, style.clock)] for t in steps}
    else:
        header = ["Meter", "Date", "Period", "Usage"]
        when = {t: [starts[t].strftime(style.date), str(t % n_periods + 1)] for t in steps}
    cells = [(m, meter, t) for m, meter in meters for t in when]
    if style.by_time:
        cells.sort(key=lambda cell: cell[2])
    width = n_periods if layout == "days" else 1
    return header, [[meter, *when[t], *text[m][t : t + width]] for m, meter, t in cells]


def export(fleet, layout, style=STYLES["plain"]):
    if layout == "nem12" and style.delimiter in style.decimal + style.group:
        style = dataclasses.replace(style, decimal=".", group="")  # NEM12 has no quoted cells
    header, rows = _rows(fleet, layout, style)
    header = [cell if cell in fleet.index else style.case(cell) for cell in header]
    rows = [[style.pad + cell + style.pad for cell in row] for row in [header, *rows]]
    if style.blanks:
        rows = [line for k, row in enumerate(rows) for line in [row] + [[]] * (k % 3 == 0)]
    rows = [*map(list, style.title), *(row + [""] * style.trailing for row in rows)]
    rows += map(list, style.footer)
    width, text = max(map(len, rows)) * style.fill_out, io.StringIO()
    writer = csv.writer(
        text, delimiter=style.delimiter, lineterminator=style.newline, quoting=style.quoting
    )
    writer.writerows(row + [""] * (width - len(row)) for row in rows)
    return style.bom + text.getvalue()
