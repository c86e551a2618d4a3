"""Columns, channels, numbers and containers, and what is refused."""

import bz2
import gzip
import io
import lzma
import re
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest

import gpuclust as gc

from .exports import STYLES, Style, export, small_fleet
from .test_layouts import assert_same

DAYS = "2013-01-21", "2013-01-22", "2013-01-23"
TWO = {"A1": [1.5, 2.5, 3.5], "B2": [4.5, 5.5, 6.5]}


def long(header, *rows):
    """Fill each row's {m}, {t} and {v} in, for two meters and three days."""
    cells = [(m, t, v) for m, values in TWO.items() for t, v in zip(DAYS, values)]
    lines = [row.format(m=m, n=m[1], t=t, v=v) for m, t, v in cells for row in rows]
    return "\n".join([header, *lines, ""])


PLAIN = long("id,time,kwh", "{m},{t},{v}")


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (long("a,b,c", "{v},{m},{t}"), {}),
        (long("a,b,c", "{t},{v},70{n}"), {}),
        (long("tariff,point,when,what", "Std,{m},{t},{v}"), {}),
        (long("customer_id,meter_id,day,kwh", "7,{m},{t},{v}"), {}),
        (long("id,time,kwh,kvarh,cost,voltage", "{m},{t},{v},9,8,230"), {}),
        (long("id,time,export_kwh,import_kwh", "{m},{t},9,{v}"), {}),
        (long("id,created_at,time,kwh", "{m},2014-01-01 10:11:12,{t},{v}"), {}),
        (long("id,start,end,kwh", "{m},{t} 00:00,{t} 23:59,{v}"), {}),
        (long("id,time,x,kwh", "{m},{t},Export,9", "{m},{t},Import,{v}"), {}),
        (long("id,time,x,kwh", "{m},{t},1-0:1.8.0,{v}", "{m},{t},1-0:2.8.0,9"), {}),
        (long("id,time,value,uom", "{m},{t},{v},kWh", "{m},{t},9,kVArh"), {}),
        (long("id,time,x,kwh", "{m},{t},R1,{v}", "{m},{t},R2,9"), {"channel": "r1"}),
        (long("id,time,x,kwh", "{m},{t},1,{v}", "{m},{t},2,9"), {"channel": "x=1"}),
        (long("id,time,kind,kwh", "{m},{t},solar,{v}"), {}),
        (long("id,time,tariff,kwh", "{m},{t},B1,{v}"), {}),
        (long("id,time,a,b", "{m},{t},9,{v}"), {"value": "B"}),
        (long("id,time,kwh", "{m},{t},{v}", "{m},{t},{v}"), {}),
        (PLAIN.partition("\n")[2], {}),
        (long("", "{m},{t},00:00,{v}").replace("-", ""), {}),
        (PLAIN.replace("\nB2", "\nid,time,kwh\nB2", 1), {}),
        (PLAIN.replace("kwh\n", "value\n,,kWh\n"), {}),
        ("sep=,\n# made by hand\n" + PLAIN + "Total,,24\nRows: 6\nEND\n", {}),
        (PLAIN + "Exported on,2013-06-01,\n", {}),
        (PLAIN + "A1,9999-12-31,Null\nA1,2013-01-22 12:37:20,Null\n", {}),
        (PLAIN + "A1,1900-01-01,1\n", {"start": "2013"}),
        (PLAIN + "A1,2013-02-01,1\n", {"end": "2013-01-23"}),
        (long("id,time,kwh,note", '{m},{t},{v},"two\nlines, quoted"'), {}),
        (PLAIN.replace("kwh", "Zähler").encode("utf-16"), {"encoding": "utf-16"}),
        (
            "day,A1,B2,Total,temperature\n"
            + "".join(f"{t},{a},{b},9,9\n" for t, a, b in zip(DAYS, *TWO.values())),
            {},
        ),
        ("id,year,month,day,kwh\n" + PLAIN.partition("\n")[2].replace("-", ","), {}),
    ],
)
def test_columns_are_told_apart(read, content, options):
    fleet = read(content, **options)
    assert fleet.to_numpy().tolist() == list(TWO.values())
    assert list(fleet.columns) == list(pd.to_datetime(DAYS))
    assert list(fleet.index) in (["A1", "B2"], ["701", "702"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (re.sub(r"2013-01-2(.)", r"03/0\1/2013", PLAIN), "line 2: .*'03/01/2013'.*dayfirst=True"),
        (long("id;time;kwh", "{m};{t};1,234"), "line 2: .*'1,234'.*decimal="),
        (long("id,time,kwh", '{m},{t},"1,234"'), "line 2: .*'1,234'.*decimal="),
        ("id;Jan;Feb\nA;987;1.234\n", "'1.234'.*decimal="),
        ("id;Jan;Feb\nA;1.5;1,5\nB;2.5;3.5\n", "line 2: .*'1,5' does not have the decimal mark"),
        (long("id,time,a,b", "{m},{t},9,{v}"), "'a', 'b'. Choose with value="),
        (long("id,time,usage_kwh,demand_kw", "{m},{t},9,{v}"), "Choose with value="),
        (long("id,time,export_kwh", "{m},{t},{v}"), "no consumption in 'export_kwh'.*value="),
        (
            long("id,time,x,kwh", "{m},{t},R1,{v}", "{m},{t},R2,{v}"),
            "meter 'A1'.*'R1', 'R2'.*channel=",
        ),
        (long("id,time,x,kwh", "{m},{t},GC,{v}", "{m},{t},XX,9"), "'GC', 'XX'.*channel="),
        (long("id,time,x,kwh", "{m},{t},1,{v}", "{m},{t},2,9"), "channel="),
        (long("id,time,direction,kwh", "{m},{t},export,{v}"), "none of the channels 'export'"),
        (
            PLAIN + "B2,2013-01-22,7\n",
            r"line [68]: meter 'B2' has conflicting readings at '2013-01-22'",
        ),
        (PLAIN.replace("5.5", "n.v."), "line 6: meter 'B2', column 'kwh': 'n.v.' is not a number"),
        (PLAIN.replace("1.5", "inf"), "line 2: meter 'A1'"),
        (PLAIN + "B2,2013-01", "line 8: .*cut off"),
        (PLAIN + "B", "line 8: .*cut off"),
        (PLAIN + 'B2,2013-01-24,"7.', "line 8: a quote is never closed"),
        (PLAIN.replace("B2", "Zürich").encode("latin-1"), "line 5: not UTF-8.*encoding="),
        (PLAIN + "B2,1900-01-01,1\n", "line 8: meter 'B2': '1900-01-01' lies far"),
        (PLAIN + "B2,9999-12-31,1\n", "line 8: meter 'B2': '9999-12-31' lies far"),
        (PLAIN + "B2,2013-02-30,1\n", "line 8: meter 'B2': '2013-02-30' is not a date"),
        (PLAIN + "B2,2013-01-22 12:37,1\n", "line 8: .*not on the steps of 1 day"),
        (PLAIN + "B2,,1\n", "line 8: there are readings but no time"),
        (PLAIN + ",2013-01-24,1\n", "line 8: there are readings but no meter id"),
        ("id,time,kwh\n", "no table"),
        (
            "date," + ",".join(map(str, range(1, 25))) + "\n2013-01-01" + ",1.5" * 24,
            "layout='columns' or",
        ),
    ],
)
def test_what_is_refused(read, content, message):
    with pytest.raises(ValueError, match=rf"fleet\.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize(
    "names",
    [
        "Town Hall,Day Centre",
        "Power House,Library",
        "home_north,home_south",
        "1001,1002",
        "Meter A,Meter B",
    ],
)
@pytest.mark.parametrize("readings", [(1.5, 2.5, 3.5), (15, 25, 35)])
def test_no_meter_is_taken_for_something_else(read, names, readings):
    fleet = read(f"day,{names}\n" + "".join(f"{day},{v},{v}\n" for day, v in zip(DAYS, readings)))
    assert ",".join(fleet.index) == names and fleet.to_numpy().tolist() == [list(readings)] * 2


@pytest.mark.parametrize(
    ("header", "cell"), [("P{n},F{n}", "{n}.5,A"), ("kWh_{h:02}00", "{n}.5"), ("HE{n}", "{n}.5")]
)
def test_the_periods_of_a_day(read, header, cell):
    header, cells = (
        ",".join(text.format(h=h, n=h + 1) for h in range(24)) for text in (header, cell)
    )
    fleet = read(f"site,date,Total,{header}\nA,2013-01-21,9,{cells}\nA,2013-01-22,9,{cells}\n")
    assert fleet.shape == (1, 48) and fleet.loc["A", "2013-01-22 19:00"] == 20.5


def test_options_settle_doubts(read):
    assert read("id;a;b\nA;1,234;2\n", decimal=",").iloc[0, 0] == 1.234
    assert read("id;a;b\nA;1,234;2\n", decimal=".").iloc[0, 0] == 1234
    assert read(PLAIN.replace("5.5", "n.v."), missing="n.v.").isna().sum().sum() == 1
    assert read(PLAIN.replace("5.5", "-1"), missing="-1").isna().sum().sum() == 1
    doubtful = "id,day,kwh\nA,03/04/2013,1\nA,04/04/2013,2\n"
    assert read(doubtful, dayfirst=True).columns[0] == pd.Timestamp("2013-04-03")
    assert read(doubtful, dayfirst=False).columns[0] == "2013-03"
    for name in ("meter", "time", "value", "channel", "layout", "encoding", "timezone", "resample"):
        with pytest.raises(ValueError, match=f"{name}=.*nonsense"):
            read(PLAIN, **{name: "nonsense"})


def test_faults_far_into_a_file_name_their_line(read, tiny_buffers):
    lines = export(small_fleet(0, 4, 30, gaps=0), "long", STYLES["from a spreadsheet"]).split("\n")
    meter, time, _ = lines[6_001].split(",")
    for row in (f"{meter},{time},oops", f"{meter},{time}", f"{meter},1900-01-01 00:00,1"):
        with pytest.raises(ValueError, match="line 6,001: "):
            read("\n".join([*lines[:6_000], row, *lines[6_001:]]))


def test_a_late_decimal_comma_or_day_above_twelve_decides(read, tiny_buffers):
    fleet = small_fleet(0, 3, 130, 60, gaps=0)
    fleet.iloc[:, :-1] = 0
    style = Style(";", ",", date="%d/%m/%Y", by_time=True)
    assert_same(read(export(fleet, "long", style).replace(";0,0\n", ";0\n")), fleet)


def test_many_meters_that_come_and_go_in_a_file_sorted_by_time(read, tiny_buffers):
    fleet = small_fleet(0, 800, 1, 240, gaps=0.02)
    lines = export(fleet, "long", STYLES["sorted by time"]).splitlines()
    found = read("\n".join(line for line in lines if not line.endswith(",")))
    assert_same(found.loc[fleet.index], fleet)


def test_a_stray_stamp_allocates_nothing(read):
    text = export(small_fleet(0, 50, 1), "long") + "X,9999-12-31 00:00,1\n"
    tracemalloc.start()
    with pytest.raises(ValueError, match="meter 'X'"):
        read(text)
    assert tracemalloc.get_traced_memory()[1] < 50e6
    tracemalloc.stop()


def test_sentinels_are_gaps_only_for_meters_that_never_export(read):
    fleet = read("id,a,b,c\nA,1,-9999,3\nB,-5,-999,3\n")
    assert fleet.isna().to_numpy().tolist() == [[False, True, False], [False] * 3]


def nem12(*channels):
    lines = ["100,NEM12,201301010000,A,B"]
    for meter, code, unit, minutes, days in channels:
        lines.append(f"200,{meter},E1E2B1,1,{code},,,{unit},{minutes},")
        for day, value, quality in days:
            lines.append(f"300,2013010{day},{f'{value},' * (1440 // minutes)}{quality}")
    return "\n".join([*lines, "900\n"])


def test_nem12_adds_import_channels_in_one_unit_and_step(read):
    fleet = read(
        nem12(
            ("X", "E1", "kWh", 30, [(1, 1, "A"), (2, 1, "A"), (3, 1, "A")]),
            ("X", "E1", "kWh", 5, [(4, 1, "A"), (5, 1, "A")]),
            ("X", "E2", "Wh", 30, [(2, 500, "A"), (4, 500, "A")]),
            ("X", "B1", "kWh", 30, [(1, 9, "A")]),
            ("Y", "E1", "kWh", 15, [(1, 0, "N"), (2, 1, "V\n400,1,4,N\n400,5,96,A")]),
        )
    )
    assert fleet.shape == (2, 5 * 48) and fleet.attrs["unit"] == "kWh"
    np.testing.assert_allclose(fleet.iloc[0, ::48], [1, 1.5, np.nan, 6.5, 6])
    np.testing.assert_allclose(fleet.iloc[1, 47:52], [np.nan, np.nan, np.nan, 2, 2])


def test_nem12_faults(read):
    text = nem12(("X", "E1", "kWh", 30, [(1, 1, "A"), (2, 1, "A")]))
    for bad, message in (
        (text[:-4], "line 4: record 900 is missing"),
        (text.replace(",30,", ",15,"), "line 3: the record lacks fields"),
        (text.replace(",30,", ",60,"), "line 3: expected 24 readings"),
        (text.replace("02,1", "02,x"), "line 4: 'x' is not a number"),
    ):
        with pytest.raises(ValueError, match=message):
            read(bad)


def test_several_channels_add_up_on_request(read):
    text = long("id,time,x,kwh", "{m},{t},GC,{v}", "{m},{t},CL,1", "{m},{t},GG,9")
    assert read(text).attrs["left_out"] == ["CL (controlled load)", "GG (generation)"]
    assert_same(read(text, channel=["GC", "CL"]), read(text) + 1)


def test_compressed_files(read):
    fleet, archive = small_fleet(1), io.BytesIO()
    text = export(fleet, "long").encode()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("data/export.csv", text)
        file.writestr("README.txt", "Nothing but words, here.")
    packed = {"gz": gzip.compress(text), "bz2": bz2.compress(text), "xz": lzma.compress(text)}
    for suffix, content in (packed | {"zip": archive.getvalue()}).items():
        assert_same(read(content, f"a.csv.{suffix}"), fleet)
        with pytest.raises(ValueError, match=rf"a\.csv\.{suffix}: damaged or cut off"):
            read(content[:-30], f"a.csv.{suffix}")


@pytest.mark.needs("openpyxl", "python_calamine")
def test_excel(tmp_path):
    fleet, path = small_fleet(1, 3, 2), tmp_path / "a.xlsx"
    cells = fleet.rename_axis(columns="time").stack(future_stack=True).rename("kWh").reset_index()
    split = cells.assign(clock=cells.time.dt.time, time=cells.time.dt.date)
    for table in (cells, split, fleet.reset_index(), fleet.T.reset_index(names="Time")):
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"Notes": ["Made for a test"]}).to_excel(
                book, sheet_name="About", index=False
            )
            table.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        assert_same(gc.read_fleet(path), fleet)
    with pytest.raises(ValueError, match="sheet= must be one of 'About', 'Data'"):
        gc.read_fleet(path, sheet="Other")
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(ValueError, match=r"a\.xlsx: not a readable workbook"):
        gc.read_fleet(path)


def test_folders(tmp_path):
    fleet = small_fleet(0).sort_index()
    for name in ("days", "meters", "one"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "README.md").write_text("a,b\n1,2\n")
    for day, layout in enumerate(("long", "columns", "days")):  # they overlap by a day
        part = fleet.iloc[:, day * 48 : day * 48 + 96]
        (tmp_path / "days" / f"{day}.csv").write_text(export(part, layout))
        fleet.iloc[0, day * 48 : day * 48 + 48].rename("kWh").to_csv(
            tmp_path / "one" / f"{day}.csv"
        )
    for meter, series in fleet.iterrows():
        series.rename("kWh").to_csv(tmp_path / "meters" / f"{meter}.csv")
    for source in ("days", "meters", "meters/*.csv"):
        assert_same(gc.read_fleet(tmp_path / source), fleet)
    assert_same(gc.read_fleet(sorted(tmp_path.glob("days/*.csv"))), fleet)
    assert_same(gc.read_fleet(tmp_path / "one"), fleet[:1].rename(lambda _: "one"))
    (tmp_path / "meters" / "Z.csv").write_text(",Wh\n2013-01-12 00:00,1\n")
    with pytest.raises(ValueError, match=r"Z\.csv: its readings are in Wh"):
        gc.read_fleet(tmp_path / "meters")


def test_one_meter_year_a_row(read):
    fleet = read("site,Year,Jan,Feb\nA,2012,1,2\nA,2013,3,4\n").dropna(axis=1)
    assert fleet.loc["A"].to_dict() == {"2012-01": 1, "2012-02": 2, "2013-01": 3, "2013-02": 4}
