"""Archives, and the layouts of R, Qualtrics and pandas."""

import gzip
import zipfile

import itemcount as ic
import pandas as pd
import pytest
from support import COLUMNS, EXPORTS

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
    monkeypatch.setattr("itemcount._input.archives.MAX_FILE_BYTES", len(CLEAN) - 1)
    (path := tmp_path / "survey.csv.gz").write_bytes(gzip.compress(CLEAN))
    for each in (path, zipped(tmp_path, {"a.csv": CLEAN})):
        with pytest.raises(ic.InputError, match="larger than the limit"):
            read(each)


def test_row_names_without_a_header(tmp_path):
    FRAME.to_csv(path := tmp_path / "survey.tsv", sep="\t", index_label=False)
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
