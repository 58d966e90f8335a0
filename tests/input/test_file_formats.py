"""Archives, workbooks, and the files of R, Qualtrics and pandas."""

import gzip
import re
import zipfile

import duckdb
import itemcount as ic
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from support import COLUMNS, EXPORTS, FLAGS

CLEAN = (EXPORTS / "clean.csv").read_bytes()
FRAME = pd.read_csv(EXPORTS / "clean.csv")
WANTED = ic.Survey.from_frame(FRAME, **COLUMNS)


def read(path):
    return ic.Survey.from_file(path, **COLUMNS)


def zipped(folder, files):
    with zipfile.ZipFile(path := folder / "survey.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def test_gzip(tmp_path):
    (path := tmp_path / "survey.CSV.GZ").write_bytes(gzip.compress(CLEAN))
    assert read(path) == WANTED
    path.write_bytes(gzip.compress(CLEAN)[:-20])
    with pytest.raises(ic.InputError, match=r"cannot read .*survey.CSV.GZ.* ended before"):
        read(path)


@pytest.mark.parametrize(
    "files",
    [
        {"export/": "", "export/a.csv": CLEAN, "__MACOSX/export/._a.csv": "x"},
        {"a.parquet": FRAME.to_parquet()},
    ],
    ids=["from a Mac", "Parquet"],
)
def test_zip(tmp_path, files):
    assert read(zipped(tmp_path, files)) == WANTED


@pytest.mark.parametrize(
    ("names", "message"), [((), "empty"), (("a.csv", "b.csv"), "several files, 'a.csv', 'b.csv'")]
)
def test_a_zip_must_hold_one_file(tmp_path, names, message):
    with pytest.raises(ic.InputError, match=message):
        read(zipped(tmp_path, dict.fromkeys(names, CLEAN)))


def test_the_limit_is_on_the_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr("itemcount._input.files.MAX_FILE_BYTES", len(CLEAN) - 1)
    (path := tmp_path / "survey.csv.gz").write_bytes(gzip.compress(CLEAN))
    for each in (path, zipped(tmp_path, {"a.csv": CLEAN})):
        with pytest.raises(ic.InputError, match="larger than the limit"):
            read(each)


@pytest.mark.parametrize("ending", ["\n", "\t\n"])
def test_row_names_without_a_header(tmp_path, ending):
    text = FRAME.to_csv(sep="\t", index_label=False, lineterminator="\n").replace("\n", ending)
    (path := tmp_path / "a.tsv").write_text(text, encoding="utf-8")
    assert read(path) == WANTED


def test_unquoted_decimal_commas_are_not_row_names(tmp_path):
    text = FRAME.assign(weight=1.5).to_csv(index=False).replace("1.5", "1,5")
    (path := tmp_path / "survey.csv").write_text(text, encoding="utf-8")
    with pytest.raises(ic.InputError, match="line 2 has 6 cells"):
        read(path)


def test_the_older_layout_of_qualtrics(tmp_path):
    header = b"V1,region,treated,answer\nResponseID,Where do you live?,treated,How many?\n"
    (path := tmp_path / "survey.csv").write_bytes(header + CLEAN.partition(b"\n")[2])
    assert read(path) == WANTED


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("rows", [None, 7])
def test_parquet_keeps_the_order_of_categories(tmp_path, ordered, rows):
    region = pd.Categorical(FRAME["region"], ["Zürich", "unused", "Kraków"], ordered)
    FRAME.assign(region=region).to_parquet(path := tmp_path / "survey.parquet", row_group_size=rows)
    assert ic.compare(read(path)).difference == pytest.approx(0.275)


def test_an_error_in_a_workbook_is_not_a_blank(tmp_path):
    frame = FRAME.astype({"answer": object})
    frame.loc[3, "answer"] = "#VALUE!"  # openpyxl stores this text as an error.
    frame.to_excel(path := tmp_path / "survey.xlsx", sheet_name="data")
    with pytest.raises(ic.InputError, match=r"'#VALUE!' \(row 5 of sheet 'data'\)"):
        read(path)


@pytest.mark.parametrize("column", ["answer", "region"])
@pytest.mark.parametrize("error", ["#N/A", "#REF!", "#WERT!"])
def test_a_failed_formula_is_refused_in_any_column(tmp_path, column, error):
    frame = FRAME.astype({column: object})
    frame.loc[:19, column] = error
    frame.to_csv(path := tmp_path / "survey.csv")
    with pytest.raises(ic.InputError, match=rf"'{error}' \(line 2\): a spreadsheet formula failed"):
        read(path)
    assert ic.Survey.from_file(path, **COLUMNS, missing=error).n_total == 140


def with_formulas(folder, stored):
    """A workbook whose first answers are formulas, with these results stored for them."""
    frame = FRAME.astype({"answer": object})
    frame.loc[: len(stored) - 1, "answer"] = "=1+1"
    frame.to_excel(plain := folder / "plain.xlsx", index=False, engine="openpyxl")
    with zipfile.ZipFile(plain) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    for kind, value in stored:
        cell = f"{kind}><f>2</f><v>{value}</v>"
        parts[sheet] = re.sub(r"><f>1\+1</f><v( ?/>|></v>)", cell, parts[sheet], count=1)
    return zipped(folder, parts).rename(folder / "survey.xlsx")


@pytest.mark.parametrize("stored", [[("", ""), ("", 2)], [("", 0), ("", 0)]], ids=["none", "zeros"])
def test_an_uncalculated_formula_is_not_a_blank_or_a_zero(tmp_path, stored):
    with pytest.raises(ic.InputError, match="formula in row 2, column 4 has not been calculated"):
        read(with_formulas(tmp_path, stored))


def test_calculated_formulas_are_their_results(tmp_path):
    survey = read(with_formulas(tmp_path, [("", 0), ("", 2), (' t="str"', "")]))
    wanted = FRAME.assign(answer=[0, 2, None, *FRAME["answer"][3:]])
    assert survey == ic.Survey.from_frame(wanted, **COLUMNS)


def test_dates_and_far_off_cells_in_a_workbook(tmp_path):
    FRAME.assign(day=pd.Timestamp("2024-03-01")).to_excel(path := tmp_path / "survey.XLSX")
    book = openpyxl.load_workbook(path)
    book.active["XFD1048576"] = book.create_sheet("notes")["XFD1048576"] = "x"
    book.save(path)
    filtered = ic.Survey.from_file(path, **COLUMNS, where="day=2024-03-01")
    assert (filtered.treatment, filtered.control) == (WANTED.treatment, WANTED.control)
    assert filtered.left_out == ((None, None, "filtered out", 1),)


def test_an_unnamed_last_column_is_not_taken_for_row_names(tmp_path):
    lines = FRAME.assign(more=1).to_csv(sep=";", index=False).replace(";more", "")
    (path := tmp_path / "survey.csv").write_text(lines, encoding="utf-8")
    with pytest.raises(ic.InputError, match="line 2 has 5 cells"):
        read(path)


def test_a_workspace_of_r_with_factors_labels_and_dates():
    path = EXPORTS / "labelled.RData"
    survey = read(path)
    assert ic.compare(survey).difference == pytest.approx(0.275)
    assert {entry.reason for entry in survey.left_out} == {"no population", "no answer"}
    filtered = ic.Survey.from_file(path, **COLUMNS, where=["wave=2024-03-01", "comment!=x"])
    assert filtered.treatment == survey.treatment
    with pytest.raises(ic.InputError, match=r"no column 'answer'.*'id'"):
        ic.Survey.from_file(path, **COLUMNS, sheet="other")


def test_an_encoding_overrides_the_guess(command, tmp_path):
    bands = FRAME["region"].map({"Kraków": "£20k", "Zürich": "£40k"})
    FRAME.assign(region=bands).to_csv(path := tmp_path / "survey.csv", encoding="cp1252")
    assert ic.Survey.from_file(path, **COLUMNS, encoding="cp1252").populations == ("£20k", "£40k")
    assert (
        "£40k"
        in command(
            "regress", path, "--formula=answer ~ region", *FLAGS[2:4], "--encoding=latin1"
        ).out
    )
    for encoding, message in [("utf-8", "can't decode"), ("nonesuch", "encoding must be")]:
        with pytest.raises(ic.InputError, match=message):
            ic.Survey.from_file(path, **COLUMNS, encoding=encoding)


def test_an_arrow_table_keeps_the_order_that_pandas_gave():
    frame = FRAME.assign(region=pd.Categorical(FRAME["region"], ["Zürich", "Kraków"]))
    table = pa.Table.from_pandas(frame)
    assert ic.Survey.from_frame(table, **COLUMNS).populations == ("Zürich", "Kraków")
    bands = FRAME.assign(region=pd.cut(FRAME["id"], 2))
    assert ic.Survey.from_frame(pa.Table.from_pandas(bands), **COLUMNS) == ic.Survey.from_frame(
        bands, **COLUMNS
    )


def test_integer_categories_in_parquet_are_sorted_and_stay_categories(tmp_path):
    def saved(order):
        region = pd.Categorical(FRAME["id"] % 3, order)
        FRAME.assign(region=region).to_parquet(path := tmp_path / f"{order[0]}.parquet")
        return path

    # No reader can recover their order, because it is not in the file.
    assert saved([2, 0, 1]).read_bytes() == saved([0, 1, 2]).read_bytes()
    assert read(saved([2, 0, 1])).populations == (0, 1, 2)
    model = ic.regress("answer ~ id + region", saved([0, 1, 2]), treated="treated")
    assert "region[T.2]" in model.sensitive


def test_a_duckdb_enum_keeps_its_order():
    query = "select answer, treated, region::enum('Zürich', 'Kraków') as region from survey"
    relation = duckdb.from_df(FRAME).query("survey", query)
    assert ic.compare(ic.Survey.from_frame(relation, **COLUMNS)).difference == pytest.approx(0.275)


MONTHS = pd.to_datetime(FRAME["region"].map({"Kraków": "2024-01-01", "Zürich": "2024-02-01"}))


def test_dates_and_periods_keep_their_names(tmp_path):
    def names(data, **options):
        return list(map(str, ic.Survey.from_frame(data, **COLUMNS | options).populations))

    FRAME.assign(region=MONTHS.dt.to_period("M")).to_parquet(parquet := tmp_path / "a.parquet")
    assert names(parquet) == ["2024-01", "2024-02"]
    dated, stata = FRAME.assign(region=MONTHS), tmp_path / "a.dta"
    dated.to_stata(stata, convert_dates={"region": "tm"})
    assert names(stata) == ["2024m1", "2024m2"]
    days = ["2024-01-01", "2024-02-01"]
    dated = FRAME.assign(region=MONTHS.dt.date)
    pyreadstat.write_dta(dated, stata, variable_format={"region": "%tdDD/NN/CCYY"})
    assert names(stata) == days
    assert names(EXPORTS / "session.RData", population="started") == days
    nanoseconds = {**FRAME, "region": MONTHS.to_numpy("datetime64[ns]")}
    assert names(nanoseconds, where="region!=2024-03-01") == [f"{day} 00:00:00" for day in days]
    assert names(nanoseconds, where="region=2024-01-01") == ["2024-01-01 00:00:00"]


@pytest.mark.parametrize("treated", ["arm", "group"])
def test_value_labels_in_r_whatever_the_class(treated):
    survey = ic.Survey.from_file(EXPORTS / "session.RData", **COLUMNS | {"treated": treated})
    assert survey == WANTED


def test_other_columns_of_r():
    assert ic.Survey.from_file(EXPORTS / "integer64.rds", **COLUMNS, where="age<40").n_total == 80
    for column in ("scores", "visits"):
        with pytest.raises(ic.InputError, match="a list or a matrix"):
            ic.Survey.from_file(EXPORTS / "session.RData", **COLUMNS, cluster=column)


def test_a_transport_file_of_sas(tmp_path):
    pyreadstat.write_xport(FRAME, path := tmp_path / "survey.xpt")
    assert read(path) == WANTED


def test_a_multiindex_is_written_as_merged_cells(tmp_path):
    FRAME.set_index(["region", "treated", "id"]).sort_index().to_excel(path := tmp_path / "a.xlsx")
    assert read(path) == WANTED


def test_merged_cells_in_opendocument_are_refused(tmp_path):
    FRAME.set_index(["region", "treated", "id"]).sort_index().to_excel(
        path := tmp_path / "a.ods", engine="odf"
    )
    with pytest.raises(ic.InputError, match="merged over several rows"):
        read(path)


def test_a_very_hidden_sheet_is_read_only_by_name(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "survey.xlsx", engine="openpyxl") as book:
        FRAME.to_excel(book, sheet_name="data")
        FRAME[:100].to_excel(book, sheet_name="backup")
        book.sheets["backup"].sheet_state = "veryHidden"
    assert read(path) == WANTED
    assert ic.Survey.from_file(path, **COLUMNS, sheet="backup").n_total == 100
