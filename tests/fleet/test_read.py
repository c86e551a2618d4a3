"""Tables with one row per meter."""

import gzip

import numpy as np
import pandas as pd
import pytest

import gpuclust as gc

CLEAN = "meter_id,Jan,Feb,Mar\n007,1.5,2,3\nNA,4,,6\n"
FLEET = pd.DataFrame(
    np.array([[1.5, 2, 3], [4, np.nan, 6]]),
    pd.Index(["007", "NA"], name="meter_id"),
    ["Jan", "Feb", "Mar"],
)


@pytest.mark.parametrize(
    ("content", "skipped"),
    [
        (CLEAN, []),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), []),
        (CLEAN.replace("\n", "\r"), []),
        (CLEAN.replace(",", ";"), []),
        (CLEAN.replace(",", "\t"), []),
        (CLEAN.replace(",", " , "), []),
        (CLEAN.replace("\n", ",\n"), []),
        (CLEAN.replace(",,", ",Null,") + "\n,,,\n  \n", []),
        ('"home","Jan","Feb","Mar"\n"007","1.5","2","3"\n"NA","4","","6"', []),
        (",meter_id,Jan,Feb,Mar\n0,007,1.5,2,3\n1,NA,4,,6\n", ["column ''"]),
        (CLEAN + "Total,5.5,2,9\n", ["row 'Total'"]),
        (
            "id,tariff,Jan,Feb,Mar,Total 2013\n007,E7,1.5,2,3,6.5\nNA,flat,4,,6,10\n",
            ["column 'tariff'", "column 'Total 2013'"],
        ),
    ],
)
def test_files_as_people_save_them(read, content, skipped):
    fleet = read(content)
    pd.testing.assert_frame_equal(fleet, FLEET)
    assert fleet.attrs["skipped"] == skipped


@pytest.mark.parametrize(
    "steps",
    [
        "Jan,Feb,Mär,Apr,Mai,Jun,Jul,Aug,Sep,Okt,Nov,Dez",
        "sty 2023,lut 2023,mar 2023,kwi 2023,maj 2023",
        "01/02/2013,01/03/2013,01/04/2013",
        "winter,spring,summer,autumn",
        "total_1,total_2,total_3",
        "day,night",
        "0,0.5,1,1.5",
    ],
)
def test_unfamiliar_step_names_lose_no_column(read, steps):
    fleet = read(f"home,{steps}\nA" + ",1" * (steps.count(",") + 1))
    assert ",".join(fleet.columns) == steps


def test_gzip_and_parquet(read):
    pd.testing.assert_frame_equal(read(gzip.compress(CLEAN.encode()), "a.csv.gz"), FLEET)
    for frame in (
        FLEET,
        FLEET.reset_index(),
        FLEET.rename_axis(None),
        FLEET.reset_index().set_axis([5, 2]),
    ):
        pd.testing.assert_frame_equal(read(frame.to_parquet(), "a.parquet"), FLEET)


def test_a_generated_fleet_survives_saving(read):
    fleet = gc.datasets.make_fleet(20, 50, step="30min")
    for found in (read(fleet.to_csv()), read(fleet.to_parquet(), "a.parquet")):
        assert np.array_equal(found, fleet)
        assert list(found.index) == [str(k) for k in range(20)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no table.*it is empty"),
        (CLEAN + "X,1,2\n", "starts 'X,1,2' has 3 cells, but the header has 4"),
        (CLEAN + "X,1,two,3\n", "line 4: meter 'X', column 'Feb': 'two' is not a number"),
        (CLEAN + "007,1,2,3\n", "meter '007' has conflicting readings at 'Jan'"),
        (CLEAN + ",1,2,3\n", "line 4: there are readings but no meter id"),
        (CLEAN.replace("Mar", "Feb"), "two columns are named 'Feb'"),
        ("MAC1,1.5,2,3\nMAC2,4,5,6\n", "line 1 looks like the readings of meter 'MAC1'"),
        ("north,1.5,2,1.2\nsouth,4,5,6\n", "line 1 looks like the readings of meter 'north'"),
        ("Jan,Feb,Mar\n1,2,3\n", "'Jan', looks like a step"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("NA", "Zürich").encode("latin-1"), "UTF-?8"),
    ],
)
def test_bad_files(read, content, message):
    with pytest.raises(ValueError, match=rf"fleet\.csv: .*{message}"):
        read(content)


def test_damaged_containers(read):
    for name, content in (
        ("a.csv.gz", gzip.compress(CLEAN.encode())),
        ("a.parquet", FLEET.to_parquet()),
    ):
        with pytest.raises(ValueError, match=name):
            read(content[:-12], name)
