import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mindflay import DataError
from mindflay.io.tables import find_column, read_table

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
        ("a,b\né,1\n".encode("utf-16"), "UTF-8"),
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
