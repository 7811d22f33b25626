"""Files as people save them give the result of the frame that they hold."""

import gzip
import unicodedata

import numpy as np
import pandas as pd
import pytest

import kullback as kb
from kullback.tables.reading import files


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "amount": random.normal(500, 2000, 150).round(2),
            "count": pd.Series(random.integers(5, size=150)).mask(random.random(150) < 0.1),
            "city": random.choice(["Zürich", 'a "b", c', "#1", "two\nlines"], 150),
            "day": np.datetime64("2024-01-01") + random.integers(20, size=150),
            "paid": random.random(150) < 0.3,
        }
    )


def assert_holds(path, frame, **options):
    expected = kb.compare_tables(frame, frame)
    report = kb.compare_tables(frame, path, **options)
    assert report.columns == expected.columns and report.current.rows == len(frame)
    assert not (report.added or report.dropped or report.retyped)


def money(value):
    return f"${value:,.2f}" if value >= 0 else f"(${-value:,.2f})"


def with_line(text, line):
    head, _, last = text.rpartition("\r\n")[0].rpartition("\r\n")
    return f"{head}\r\n{line}\r\n{last}\r\n"


def plain(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\r\n", **options})


TEXTS = {
    "plain": plain,
    "tabs": lambda f: plain(f, sep="\t"),
    "european": lambda f: plain(f, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "american": lambda f: plain(
        f.assign(amount=f.amount.map(money)), date_format="%m/%d/%y %I:%M %p"
    ),
    "named months": lambda f: plain(f, date_format="%d-%b-%Y"),
    "offsets": lambda f: plain(f, date_format="%Y-%m-%dT01:30:00+01:30"),
    "R": lambda f: plain(f.assign(paid=f.paid.map({True: "TRUE", False: "FALSE"})), na_rep="NA"),
    "unnamed index": lambda f: plain(f, index=True),
    "title": lambda f: "\ufeffSales, 2024\r\n\r\nExported today,,,,\r\n" + plain(f),
    "empty rows": lambda f: with_line(with_line(plain(f), ",,,,"), "  ") + ",,,,\r\n\r\n",
    "units": lambda f: plain(f).replace("\r\n", "\r\n$,-,,yyyy-mm-dd,\r\n", 1),
    "totals": lambda f: plain(f) + "Total,99,,,\r\n",
    "trailing separators": lambda f: plain(f, lineterminator="\r\n").replace("e\r\n", "e,\r\n"),
    "headers": lambda f: plain(f.rename(columns=lambda name: f" {name.upper()}")),
    "accents apart": lambda f: unicodedata.normalize("NFD", plain(f)),
}


@pytest.mark.parametrize("name", TEXTS)
def test_delimited_text(frame, tmp_path, name):
    path = tmp_path / "table [1].CSV"
    path.write_bytes(TEXTS[name](frame).encode())
    assert_holds(path, frame)


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "columns",
    [
        {"a": [1.5, 2.25], "b, kg": [0.5, 7.5]},
        {"a": [1, 2], "tags": ["a|b|c|d", "e|f|g|h"]},
        {"a": [1, 2], "place": ["a,b,c", 'e,5" f,g']},
        {"name": ["a", "l\n" * 300], "0.25": [1, 2], "2020": [3, 4]},
    ],
)
def test_separators_within_cells(tmp_path, columns, separator):
    frame = pd.concat([pd.DataFrame(columns)] * 5)
    frame.to_csv(
        path := tmp_path / "a.csv", sep=separator, decimal=".,"[separator == ";"], index=False
    )
    assert_holds(path, frame)


WRITERS = {
    "a.parquet": lambda f, path: f.set_index(np.arange(len(f)) ** 2).to_parquet(path),
    "a[1].jsonl": lambda f, path: f.to_json(path, orient="records", lines=True, date_format="iso"),
    "a.json": lambda f, path: f.to_json(path, orient="records", date_format="iso"),
    "a.csv.gz": lambda f, path: path.write_bytes(gzip.compress(plain(f).encode())),
    "a.xlsx": lambda f, path: f.to_excel(path, index=False, startrow=2, startcol=1),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(frame, tmp_path, name):
    WRITERS[name](frame, tmp_path / name)
    assert_holds(tmp_path / name, frame)


def test_a_folder_of_mixed_files(frame, tmp_path):
    for place, (name, write) in enumerate(WRITERS.items()):
        write(frame[place :: len(WRITERS)], tmp_path / name)
    for other in ("_SUCCESS", "README.txt", ".hidden.csv", "~$a.xlsx"):
        (tmp_path / other).write_text("not a table")
    assert_holds(tmp_path, frame)


def test_a_partitioned_folder(frame, tmp_path):
    frame.to_parquet(tmp_path, partition_cols=["city"])
    assert_holds(tmp_path, frame)


def test_a_wide_parquet_file_is_read_in_bands_of_columns(frame, tmp_path, monkeypatch):
    frame = pd.concat([frame] * 8, ignore_index=True).assign(record=[{"x": 1}] * 1200)
    (folder := tmp_path / "kind=a").mkdir()
    for name in ("1", "2"):
        frame.assign(kind="a").to_parquet(folder / f"{name}.parquet")
    whole = kb.compare_tables(frame, tmp_path, by="paid", joint=True)
    monkeypatch.setattr(files, "_BAND", 3)
    monkeypatch.setattr(files, "_BLOCK_BYTES", 1)
    assert kb.compare_tables(frame, tmp_path, by="paid", joint=True) == whole
    assert kb.compare_tables(tmp_path, tmp_path)["kind"].missing.current == 0
    assert whole.current.rows == 2400


@pytest.mark.parametrize(
    ("row", "rows"),
    [
        *((units, 4) for units in (",kg,", "[text],,1/s", "text,°C,%")),
        *((data, 5) for data in ("Eve,unknown,", "Ann,low,high", "Eve,?,-", "Eve,kg,7", ",inf,NA")),
    ],
)
def test_a_row_of_units_is_told_from_data(tmp_path, row, rows):
    (path := tmp_path / "a.csv").write_text(f"who,x,y\n{row}\n" + "Ann,1,2.5\nBob,3,4\n" * 2)
    report = kb.compare_tables(path, path)
    assert (report.current.rows, "units" in str(report.notes).split("a.csv")[-1]) == (
        rows,
        rows == 4,
    )


@pytest.mark.parametrize("other", ["b", "A"])
def test_json_keys_and_types_that_come_late(tmp_path, other):
    late = f'{{"a": 1.5, "{other}": 1, "m": "x", "s": {{"t u": 2}}}}\n'
    (path := tmp_path / "a.jsonl").write_text('{"a": 1, "m": 1}\n' * 30_000 + late)
    report = kb.compare_tables(path, path)
    assert [each.label for each in report["a"].distribution] == ["1", "1.5"]
    present = sorted(round((1 - each.missing.current) * 30_001) for each in report.columns)
    assert present == [1, 1, 30_001, 30_001]


def test_the_largest_sheet_or_the_one_named(frame, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        frame[:9].to_excel(book, sheet_name="cover", index=False)
        frame.to_excel(book, sheet_name="data", index=False)
    assert_holds(path, frame)
    assert "'data'" in kb.compare_tables(frame, path).notes[0]
    assert kb.compare_tables(frame, path, sheet="cover").current.rows == 9


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_asked_for(frame, tmp_path, encoding):
    (path := tmp_path / "a.csv").write_bytes(plain(frame).encode(encoding))
    with pytest.raises(ValueError, match="--encoding"):
        kb.compare_tables(frame, path)
    assert_holds(path, frame, encoding=encoding)


def test_ambiguous_spellings_are_not_guessed(tmp_path):
    frame = pd.DataFrame({"day": pd.date_range("2024-03-01", periods=9), "size": range(1001, 1010)})
    text = "day;size\n" + "".join(f"0{day}/03/2024;1.00{day}\n" for day in range(1, 10))
    (path := tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=r"'day' of .*a\.csv has dates like 0./03/2024.*--dates"):
        kb.compare_tables(frame, path)
    with pytest.raises(ValueError, match=r"'size' of .*--decimal"):
        kb.compare_tables(frame, path, dates="day-first")
    assert_holds(path, frame, dates="day-first", decimal="comma")


def test_a_late_block_settles_the_spelling(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_ROWS", 10)
    frame = pd.DataFrame({"day": pd.date_range("2024-03-01", periods=14).repeat(5), "x": 1.0})
    frame.loc[69, "x"] = 1.5
    (path := tmp_path / "a.csv").write_text(
        plain(frame, sep=";", decimal=",", date_format="%d/%m/%Y")
    )
    assert_holds(path, frame)


@pytest.mark.parametrize(
    ("text", "missing"), [("x\n1\n\n2\n\n3\n", 0.4), ("x,y\n,1\n1,\n,\n1,1\n", 0.5)]
)
def test_rows_of_gaps_that_are_data_stay(tmp_path, text, missing):
    (path := tmp_path / "a.csv").write_text(text)
    assert kb.compare_tables(path, path)["x"].missing.current == missing


ROWS = "1,x,2\n" * 300


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "\n \n", "is empty"),
        ("a.csv", "a,b,c\n", "no rows"),
        ("a.csv", "a,b,c\n,,\n", "no rows"),
        ("a.csv", "a,b,c\n1,2\n" + ROWS, "ragged rows: Row #2"),
        ("a.csv", "a,b,c\n1,2,3\n1,2,3,4\n", "ragged rows: Row #3"),
        ("a.csv", "a,b,c\n" + ROWS + "1,2,3,4\n", "ragged rows: Row #302"),
        ("a.csv", "a,b\n" + ROWS, "ragged"),
        ("a.csv", "a,b,c\n" + "x,y,z,w\n" * 9, "ragged"),
        ("a.csv", "1.5,2,3\n" + ROWS, "no header"),
        ("a.csv", "1.5,x,3\n" + ROWS, "no header"),
        ("a.csv", "a,b,a\n" + ROWS, "2 columns named 'a'"),
        ("a.jsonl", '{"a": 1}\n{"a": \n', "Malformed JSON"),
        ("a.jsonl", "{}\n{}\n", "no columns"),
        ("a.jsonl", "1\n2\n", "no columns"),
        ("a.parquet", "a,b\n1,2\n", "[Pp]arquet"),
        ("a.xlsx", "a,b\n1,2\n", "cannot read"),
        ("a.pkl", "a", "not a known kind of table"),
    ],
)
def test_bad_files_are_named_with_the_cause(tmp_path, name, text, cause):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=cause) as caught:
        kb.compare_tables(path, path)
    assert str(path) in str(caught.value)


def test_an_unclosed_quote_does_not_swallow_the_rest(tmp_path):
    (path := tmp_path / "a.csv").write_text("a,b,c\n" + ROWS + '1,x,"5 inch\n' + ROWS)
    with pytest.raises(ValueError, match=r"a\.csv: the quote before '5 inch' is never closed"):
        kb.compare_tables(path, path)


def test_one_column_with_a_decimal_comma(frame, tmp_path):
    frame[["amount"]].to_csv(path := tmp_path / "a.csv", sep=";", decimal=",", index=False)
    assert_holds(path, frame[["amount"]])


def test_durations_as_pandas_writes_them(tmp_path):
    frame = pd.DataFrame({"wait": pd.to_timedelta(np.arange(-50, 150) * 9000.5, "s")})
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    assert_holds(path, frame)


@pytest.mark.parametrize(
    ("rows", "drift", "dropped"), [(1, False, []), (90, True, []), (300, True, ["key"])]
)
def test_a_json_key_that_the_current_table_lacks(tmp_path, rows, drift, dropped):
    (reference := tmp_path / "a.jsonl").write_text(
        '{"x": 1, "key": 2}\n' * rows + '{"x": 1}\n' * (300 - rows)
    )
    (current := tmp_path / "b.jsonl").write_text('{"x": 1}\n' * 300)
    report = kb.compare_tables(reference, current, by="x", joint=True)
    assert (report.drift, report.dropped) == (drift, dropped)
