"""Files as people really save them."""

import itemcount as ic
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from pytest import approx
from support import COLUMNS, EXPORTS, FLAGS

CLEAN = (EXPORTS / "clean.csv").read_text(encoding="utf-8")
FRAME = pd.read_csv(EXPORTS / "clean.csv")
IN_WORDS = "answer:None=0,One=1,Two=2,Three=3,Four=4,Five=5,Six=6"
TWO_COLUMNS = ["--control-answer", "Q1", "--treatment-answer", "Q2", "--population", "region"]


def assert_clean(survey):
    comparison = ic.compare(survey)
    assert (comparison.population, comparison.baseline) == ("Zürich", "Kraków")
    assert (comparison.difference, comparison.standard_error, comparison.pvalue) == approx(
        (-0.275, 0.35659986, 0.44184599), abs=1e-8
    )


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        path = tmp_path / "survey.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ic.Survey.from_file(path, **COLUMNS | options)

    return run


@pytest.mark.parametrize(
    ("name", "flags", "left_out"),
    [
        ("clean.csv", FLAGS, 0),
        ("spreadsheet_export.csv", FLAGS, 0),
        ("unicode_text.txt", FLAGS, 0),
        ("qualtrics_labels.csv", TWO_COLUMNS, 3),
        ("missing_codes.csv", [*FLAGS, "--missing=99,-99"], 4),
        ("only_99.csv", [*FLAGS, "--missing", "99"], 1),
        ("qualtrics_legacy.csv", FLAGS, 0),
        ("clean.zip", FLAGS, 0),
        ("clean.csv.gz", FLAGS, 0),
        ("clean.rds", FLAGS, 0),
        ("clean.RData", FLAGS, 0),
        ("r_row_names.tsv", FLAGS, 0),
        ("r_spaces.txt", FLAGS, 0),
        ("workspace.RData", FLAGS, 0),
        ("session.RData", FLAGS, 0),
        ("labels_without_class.rds", FLAGS, 0),
        ("merged_cells.xlsx", FLAGS, 0),
        ("stray_cell.xlsx", FLAGS, 0),
        ("real_line_breaks.csv", FLAGS, 0),
        ("unit_answers.csv", FLAGS, 0),
        ("unit_labels.sav", FLAGS, 0),
        ("word_labels.sav", [*FLAGS, "--recode", IN_WORDS], 0),
    ],
)
def test_exports_give_the_clean_result(command, name, flags, left_out):
    data = command("analyze", EXPORTS / name, *flags, "--json").data
    numbers = [data["comparison"][key] for key in ("difference", "standard_error", "pvalue")]
    assert numbers == approx([-0.275, 0.35659986, 0.44184599], abs=1e-8)
    assert (data["comparison"]["population"], data["comparison"]["baseline"]) == (
        "Zürich",
        "Kraków",
    )
    assert sum(entry["rows"] for entry in data["survey"]["left_out"]) == left_out


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("missing_codes.csv", ["-99, 99"]),
        ("only_99.csv", ["--missing=99", "--real=99"]),
        ("top_coded.csv", ["'4+'", "top-coded", "biases"]),
        ("two_stray_quotes.csv", ["quotation mark near line"]),
        ("backslash_quotes.csv", ["quotation mark near line"]),
        ("stray_quote_old_mac.csv", ["quotation mark near line"]),
        ("error_cells.xlsx", ["'#VALUE!' (row "]),
        ("word_labels.sav", ["recode="]),
    ],
)
def test_exports_that_must_be_refused(command, name, words):
    run = command("analyze", EXPORTS / name, *FLAGS)
    assert (run.status, run.out) == (1, "")
    assert all(word in run.err for word in words)


def test_exports_with_results_of_their_own():
    def read(name, **options):
        return ic.Survey.from_file(EXPORTS / name, **COLUMNS | options)

    assert ic.compare(read("category_order.parquet")).difference == approx(0.275)
    with pytest.raises(ic.InputError, match=r"recode={'admits': {2: 0}}"):
        read("direct_coded_1_2.csv", direct="admits")
    asked = read(
        "direct_coded_1_2.csv", direct="admits", population=None, recode={"admits": {2: 0}}
    )
    assert ic.direct_gap(asked).direct["all"] == approx(0.125)
    with pytest.raises(ic.InputError, match="missing-value code: 999"):
        read("age_999.csv", where="age>=50")
    assert read("age_999.csv", where="age>=50", missing=[999]).n_total == 69


VARIANTS = {
    "byte order mark": "\ufeff" + CLEAN,
    "bars": CLEAN.replace(",", "|"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", " , "),
    "separated by spaces": CLEAN.replace(",", " "),
    "spaces and an escaped quotation mark": CLEAN.replace(",", " ").replace("\n", ' "5\\" x"\n'),
    "a title that names the columns": "The answer by region and treated\n" + CLEAN,
    "quoted after a space": "\n".join(
        ", ".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()
    ),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "wide title": "Survey, wave 1, final, cleaned, weighted, checked\n\n" + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "label case": CLEAN.replace("Zürich", "ZÜRICH", 5).replace("Kraków", "kraków", 5),
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 30),
    "decimal points": FRAME.astype({"answer": float, "treated": float}).to_csv(index=False),
    "an index column": FRAME.to_csv(),
    "Latin-1": CLEAN.encode("latin-1"),
    "big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_of_a_text_file(read, name):
    assert_clean(read(VARIANTS[name]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("id,region,treated,answer\n", "no rows"),
        (CLEAN + "1,Zürich,1,2,5\n", "line 162 has 5 cells"),
        (CLEAN.replace("\n106,", '\n"106,'), "quotation mark near line 4"),
        (CLEAN + "1,Zürich,1,None\n", r"'None' \(line 162\). It must hold counts"),
        (CLEAN.replace("\n", "\r\n") + "\r\n1,Zürich,1,2.5\r\n", r"'2.5' \(line 163\).*whole"),
        (CLEAN + '1,Zürich,1,"1,000"\n', "decimals or thousands"),
        (CLEAN + "1,Zürich,1,5 or more\n", "top-coded"),
        (CLEAN.replace("id,", "answer,"), "2 columns are named"),
        (CLEAN.replace("answer", "answers"), "did you mean 'answers'"),
        (bytes(range(256)) * 4, "not a table of text"),
    ],
    ids=range(11),
)
def test_faults_are_named(read, content, message):
    with pytest.raises(ic.InputError, match=message):
        read(content)


def test_weights_with_decimal_commas_and_thousands(read):
    weights = 500 + FRAME["id"] * 12.25
    plain = read(FRAME.assign(w=weights).to_csv(), weights="w")
    european = [f"{w:,.2f}".translate(str.maketrans(",.", ".,")) for w in weights]
    assert ic.compare(read(FRAME.assign(w=european).to_csv(sep=";"), weights="w")).pvalue == approx(
        ic.compare(plain).pvalue
    )


def test_qualtrics_choice_codes_are_flagged(command, tmp_path):
    lines = (EXPORTS / "qualtrics_labels.csv").read_text(encoding="utf-8").splitlines()
    recoded = [line.translate(str.maketrans("0123456", "1234567")) for line in lines[5:]]
    (path := tmp_path / "codes.csv").write_text("\n".join(lines[:5] + recoded), encoding="utf-8")
    assert "choice codes" in command("analyze", path, *TWO_COLUMNS).out
    assert (
        "choice codes" not in command("analyze", EXPORTS / "qualtrics_labels.csv", *TWO_COLUMNS).out
    )


def test_a_workbook_with_a_title_and_other_sheets(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "survey.xlsx"
    book.active.append(["Read me"])
    for name in ("wave 1", "wave 2"):
        sheet = book.create_sheet(name)
        for row in [
            ["Survey"],
            [],
            ["ID", "Region", "Treated", "Answer"],
            *FRAME.astype({"treated": bool}).to_numpy().tolist(),
        ]:
            sheet.append(row)
        book.save(path)
        assert_clean(
            ic.Survey.from_file(path, **COLUMNS, sheet=None if name == "wave 1" else "Wave 2")
        )
    with pytest.raises(ic.InputError, match="choose one with sheet"):
        ic.Survey.from_file(path, **COLUMNS)


def test_parquet(tmp_path):
    FRAME.to_parquet(tmp_path / "survey.parquet")
    assert_clean(ic.Survey.from_file(tmp_path / "survey.parquet", **COLUMNS))


@pytest.mark.parametrize("suffix", [".sav", ".dta"])
def test_labels_and_declared_missing_values(tmp_path, suffix):
    path, spss = tmp_path / f"survey{suffix}", suffix == ".sav"
    coded = FRAME.assign(
        region=(FRAME["region"] == "Zürich") + 1,
        treated=2 - FRAME["treated"],
        answer=FRAME["answer"] + 1,
    )
    coded = pd.concat(
        [coded, pd.DataFrame([{"id": 0, "region": 1, "treated": 1, "answer": 9 if spss else "a"}])]
    )
    labels = {
        "region": {1: "Kraków", 2: "Zürich"},
        "treated": {1: "Treatment", 2: "Control"},
        "answer": {k + 1: str(k) for k in range(7)},
    }
    declared = (
        {"missing_ranges": {"answer": [9]}} if spss else {"missing_user_values": {"answer": ["a"]}}
    )
    write = pyreadstat.write_sav if spss else pyreadstat.write_dta
    write(coded, str(path), variable_value_labels=labels, **declared)
    survey = ic.Survey.from_file(path, **COLUMNS)
    assert_clean(survey)
    assert survey.left_out == (("Kraków", "treatment", "no answer", 1),)
    for label, message in [("6 or more", "top-coded"), ("Don't know", "declare missing=")]:
        write(FRAME, str(path), variable_value_labels={"answer": {6: label}})
        with pytest.raises(ic.InputError, match=message):
            ic.Survey.from_file(path, **COLUMNS)


@pytest.mark.parametrize("suffix", [".xlsx", ".sav", ".dta", ".parquet", ".rds", ".ods", ".xls"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    (path := tmp_path / f"survey{suffix}").write_text(CLEAN, encoding="utf-8")
    with pytest.raises(ic.InputError, match=f"cannot read .*survey{suffix}"):
        ic.Survey.from_file(path, **COLUMNS)


def test_blank_rows_among_qualtrics_headers(command, tmp_path):
    text = (EXPORTS / "qualtrics_labels.csv").read_text(encoding="utf-8")
    (path := tmp_path / "blank.csv").write_text(
        text.replace("Q2\n", "Q2\n \n,,,\n", 1), encoding="utf-8"
    )
    wanted = command("analyze", EXPORTS / "qualtrics_labels.csv", *TWO_COLUMNS).out
    assert command("analyze", path, *TWO_COLUMNS).out == wanted


def test_choice_codes_are_never_mixed_with_answers(tmp_path):
    path, coded = tmp_path / "survey.sav", FRAME.assign(answer=FRAME["answer"] + 1)
    labels = {k + 1: f"{k} times" for k in range(7)}
    pyreadstat.write_sav(coded, str(path), variable_value_labels={"answer": labels})
    assert_clean(ic.Survey.from_file(path, **COLUMNS))
    pyreadstat.write_sav(coded, str(path), variable_value_labels={"answer": labels | {1: "Never"}})
    with pytest.raises(ic.InputError, match=r"'Never'.*recode="):
        ic.Survey.from_file(path, **COLUMNS)


def test_spaces_that_leave_the_columns_unclear_are_refused(read):
    with pytest.raises(ic.InputError, match="runs of spaces"):
        read(FRAME.to_string(index=False))
    with pytest.raises(ic.InputError, match="line 162 has 3 cells"):
        read(CLEAN.replace(",", " ") + "161 1 2\n")
