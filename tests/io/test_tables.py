import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mindflay import DataError
from mindflay.data.accounts import accounting
from mindflay.data.names import matching
from mindflay.io.inputs.metadata import new_columns, rows_by_subject
from mindflay.io.tables.reading import find_column, read_table
from mindflay.options.base import TableInMemory

EXPECTED = pd.DataFrame({"id": ["01", "02"], "n": [3, 40], "score": [-0.5, 1.25], "group": ["older adults", None]})


def table_from(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(tmp_path / "table.csv")


@pytest.mark.parametrize(
    "text",
    [
        "id,n,score,group\n01,3,-0.5,older adults\n02,40,1.25,\n",
        "\ufeffid;n;score;group\r\n01;3;-0,5;older adults\r\n;;;\r\n\r\n02;40;1,25;n/a\r\n",
        "id\t n\t score\t group\n01\t 3\t -0.500\t older adults\n02\t 40\t 1.250\t n/a\n",
        'Scores, final\n\nid,n,score,group\n01,3,"-0,5",older adults\n02,40,"1,25",',
        "Scores;;;;\nid;n;score;group;\n01;3;−0.5;older adults;\n02;40;125e-2;;\n",
        'id n   score group\n01 3   -.5 "older adults"\n02 40  1.25 n/a\n',
    ],
)
def test_spellings_of_one_table(tmp_path, text):
    pd.testing.assert_frame_equal(table_from(tmp_path, text), EXPECTED)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a\n0,5\n1,75\n", [0.5, 1.75]),
        ("a\nolder adults\nyoung adults\n", ["older adults", "young adults"]),
        ("a;b\n1,234;0,5\n2,345;1\n", [1.234, 2.345]),
        ("a;b\n1,234;0.5\n2,345;1\n", [1234, 2345]),
        ("a,b\n1.234,1\nNA,2\n", [1.234, np.nan]),
        ("a,b\nNA,1\nEU,2\n", ["NA", "EU"]),
        ("a,b\nTRUE,1\nfalse,2\n", [True, False]),
        ('a,b\n"two\nlines",1\nx,2\n', ["two\nlines", "x"]),
        pytest.param(f"a,b\n{'1' * 10**5}x,1\n", [f"{'1' * 10**5}x"], id="long cell"),
    ],
)
def test_a_column_is_read_in_its_context(tmp_path, text, values):
    np.testing.assert_equal(table_from(tmp_path, text)["a"].tolist(), values)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a;b\n1,234;x\n2,345;y\n", "'1,234' in column 'a' could be 1234 or 1.234"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "Line 4 has 3 cells"),
        ("a,b,c\n1,2,3\n4,5", "Line 3 has 2 cells"),
        ("a,a\n1,2\n", "repeat"),
        ('onset\tword\n1\t"Hello\n2\tworld"\n3\tx\n', "quote before 'Hello' takes in the rows down to line 3"),
        ('a,b\n1,x\n2,"5 inch\n3,y\n', "quote before '5 inch'"),
        ("a,b\n", "no rows"),
        ("", "empty"),
        (b"\xd0\xcf\x11\xe0\0\0", "not text"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, cause):
    with pytest.raises(DataError, match=f"table.csv: .*{cause}"):
        table_from(tmp_path, text)


def test_columns_are_found_in_any_case():
    table = pd.DataFrame(columns=["Trial Type", "RT", "rt"])
    assert find_column(table, "value", "trial_type") == "Trial Type"
    assert (find_column(table, "rt"), find_column(table, "onset")) == ("rt", None)
    with pytest.raises(DataError, match="RT, rt"):
        find_column(table, "Rt")


@given(
    values=st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=5),
    style=st.sampled_from([",.", ";,", ";.", "\t,", "\t.", ",,"]),
)
def test_numbers_survive_any_separator_and_mark(tmp_path_factory, values, style):
    text = pd.DataFrame({"x": values, "half": 0.5}).to_csv(sep=style[0], decimal=style[1], index=False)
    assert table_from(tmp_path_factory.mktemp("t"), text)["x"].tolist() == values


@given(st.text('a1,;.\t\n"- #', max_size=40))
def test_any_text_gives_a_table_or_our_own_message(tmp_path_factory, text):
    try:
        assert len(table_from(tmp_path_factory.mktemp("t"), text)) > 0
    except DataError as error:
        assert error.__cause__ is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("word", ["±", "Müller", "5 €", "“naïve” µV"])
def test_the_encodings_of_excel(tmp_path, encoding, word):
    table = table_from(tmp_path, f"größe\tb\r\n{word}\t1\r\n".encode(encoding))
    assert table.to_dict("list") == {"größe": [word], "b": [1]}


def test_a_workbook_reads_as_its_text_does(tmp_path, caplog):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame().to_excel(book, sheet_name="empty")
        EXPECTED.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
        book.sheets["data"]["B1"] = "Scores, final"
        EXPECTED.to_excel(book, sheet_name="old")
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.xlsx"), EXPECTED)
    assert "Only the sheet 'data' is read, and not old" in caplog.text


def test_a_frame_reads_as_its_text_does():
    for frame in (EXPECTED, EXPECTED.set_index("id"), EXPECTED.astype({"group": "category"})):
        pd.testing.assert_frame_equal(read_table(frame), EXPECTED)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a,b\npatient,1\nNA,2\nNaN,3\n", ["patient", "", ""]),
        ('"a","b"\n"NA",1\nNA,2\n"other",3\n', ["NA", "", "other"]),
        ("a,b\nBA,1\nNA,2\nDA,3\n", ["BA", "NA", "DA"]),
        ("participant_id,a\n1,AD\n2,NA\n3,HC\n", ["AD", "", "HC"]),
        ("a,b\nnone,1\nnull,2\nface,3\n", ["none", "null", "face"]),
        ("a,b\nTRUE,1\nNA,2\n", [True, ""]),
        ("a,b\n50%,1\n25%,2\n", ["50%", "25%"]),
        ('"a" "b"\n"1" "x" 2\n"2" "y" 3\n', ["x", "y"]),
    ],
)
def test_gaps_and_labels_are_told_apart(tmp_path, text, values):
    assert table_from(tmp_path, text)["a"].fillna("").tolist() == values


@pytest.mark.parametrize(
    ("wanted", "labels", "found"),
    [
        ("sub-07", ["Sub_7", 7.0, "007", "subject 7", "S7", 70], [0, 1, 2, 3]),
        ("sub-01", ["1", "sub-01"], [1]),
        ("P01", ["p1", "sub-P001", "P10"], [0, 1]),
        ("sub-anna", ["Anna", "Ben"], [0]),
        ("Threshold", ["sub-threshold", "threshold"], [1]),
        ("liminal", ["subliminal"], []),
        (0.05, [0.5, "0.050", np.float32(0.05).item()], [1, 2]),
        (12345.61, [12345.62], []),
        ("run-2", [1, 2], [1]),
    ],
)
def test_one_rule_matches_subjects_and_levels(wanted, labels, found):
    assert matching(wanted, labels) == found


def test_rows_that_go_unused_are_noted():
    log = pd.DataFrame({"Subj": [1, 1, 1, 9], "event": ["A", "b", "c", "a"], "size": [1, 2, 3, 4]})
    with accounting() as account:
        share = rows_by_subject(TableInMemory(log), ("sub-01",))["sub-01"]
        added = new_columns(share, pd.DataFrame({"event": ["b", "a", "d"]}))
    np.testing.assert_equal(added["size"].tolist(), [2, 1, np.nan])
    for words in ("rows of 9 are not used", "no row for 1 trials", "1 of 3 rows match no trial"):
        assert words in " ".join(account.notes)
