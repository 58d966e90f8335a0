"""Whatever the comments hold, a file gives all its rows or a message that names a line."""

import csv
import io
import re

import itemcount as ic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

ENDINGS = ["\n", "\r\n", "\r"]
LAYOUTS = {
    "delimiter": st.sampled_from(",;\t"),
    "ending": st.sampled_from(ENDINGS),
    "place": st.integers(0, 3),
}


def table(comments, place):
    """Every seventh row has no answer."""
    rows = [[str(i), str(i % 2), str(i % 5) if i % 7 else ""] for i in range(len(comments))]
    rows = zip([["id", "treated", "answer"], *rows], ["comment", *comments], strict=True)
    return [[*row[:place], comment, *row[place:]] for row, comment in rows]


def unescaped(comments, delimiter=",", ending="\n", place=3):
    return "".join(delimiter.join(row) + ending for row in table(comments, place))


@pytest.fixture(scope="module")
def accounted(tmp_path_factory):
    """Rows read plus rows left out."""
    path = tmp_path_factory.mktemp("quotes") / "survey.csv"

    def count(text):
        path.write_bytes(text.encode())
        survey = ic.Survey.from_file(path, answer="answer", treated="treated")
        return survey.n_total + sum(entry.rows for entry in survey.left_out)

    return count


@settings(max_examples=1000)
@given(odd=st.dictionaries(st.integers(0, 19), st.text('a "\\', max_size=5), max_size=4), **LAYOUTS)
def test_stray_marks_lose_no_row(accounted, odd, delimiter, ending, place):
    comments = [odd.get(row, "") for row in range(20)]
    try:
        assert accounted(unescaped(comments, delimiter, ending, place)) == 20
    except ic.InputError as error:
        assert '"' in "".join(comments)
        assert re.search(r"line \d+", str(error))


WORDS = st.sampled_from(["fine", "yes, but", "a; b", 'a 32" screen', "1, 2, 3", "\n", "\r\n"])


@settings(max_examples=300)
@given(comments=st.lists(st.lists(WORDS).map(" ".join), min_size=8, max_size=12), **LAYOUTS)
def test_quoted_comments_are_read(accounted, comments, delimiter, ending, place):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=csv.QUOTE_ALL)
    writer.writerows(table(comments, place))
    assert accounted(text.getvalue()) == len(comments)


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("closing", [4, 15])
@pytest.mark.parametrize("place", range(4))
def test_the_line_of_the_first_mark_is_named(accounted, ending, closing, place):
    comments = [{3: '"no comment', closing: 'a 32"'}.get(row, "") for row in range(20)]
    with pytest.raises(ic.InputError, match="quotation mark near line 5 "):
        accounted(unescaped(comments, ending=ending, place=place))
