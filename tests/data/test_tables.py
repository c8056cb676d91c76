import numpy as np
import pytest

from spherical import SphericalError
from tests.data.stores import IMAGES, climate, pictures, projected, read, weather

CLEAN = "file,label\n2.png,café\n0.png,tea\n1.png,café\n"


@pytest.fixture
def labelled(tmp_path):
    pictures(tmp_path / "data", IMAGES[:3])

    def reading(content, **settings):
        table = tmp_path / "data/labels.csv"
        table.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(tmp_path / "data", labels=str(table), **settings)

    return reading


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        ("sep=;\n" + CLEAN.replace(",", ";")).encode("cp1252"),
        "My drinks,\n,\n" + CLEAN.replace("\n", ",\n\n"),
        ',Label , Name\n0,"café ", 002\n1,tea,0\n2,café,1\n',
        CLEAN.replace("label", "drink").replace("\n", "\n.\\data\\").removesuffix(".\\data\\"),
    ],
    ids=range(7),
)
def test_a_table_as_people_save_it(labelled, content):
    found = labelled(content)
    assert found.targets.tolist() == ["café", "tea", "café"]
    assert all("column drink" in note for note in found.notes)
    assert (found.inputs[:][..., 0] == IMAGES[[2, 0, 1]]).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("tea", "NA"), "line 3: the column label needs a value"),
        (CLEAN.replace("0.png,tea\n", ""), r"no row for 0\.png"),
        (CLEAN + "0.png,café\n", "two labels, on lines 3 and 5"),
        (CLEAN.replace("tea", "tea,green"), "line 3: there are more cells"),
        (CLEAN.replace(".png", ".jpg"), "no column .* names the files"),
        ("file,a,b\n0,x,y\n1,x,y\n2,x,y", "set data.label_column"),
        ("file,label,date\n0,x,01/02/2024\n1,x,02/02/2024\n2,y,03/02/2024", "line 2.*2024-01-31"),
        ("", "row of headings"),
    ],
    ids=range(8),
)
def test_a_doubtful_table_is_refused(labelled, content, message):
    with pytest.raises(SphericalError, match=message):
        labelled(content)


def test_columns_are_used_or_named(labelled):
    rows = "id,sick,age,who,split\n0,1.0,50,a,Train\n1,0,60,b,val\n2,1,70,c,test\n3,1,80,d,test"
    found = labelled(rows, label_column="Sick", group="who")
    assert found.targets.tolist() == [1, 0, 1] and found.groups.tolist() == ["a", "b", "c"]
    assert found.splits.tolist() == ["train", "validation", "test"]
    assert "not read: age" in found.notes[0] and "no example: 5" in found.notes[1]


def test_amounts_may_have_decimal_commas_and_gaps_but_no_doubt(labelled):
    found = labelled(
        "file;a;b\n0;1,5;1e-3\n1;1,250;\n2;-2;.5", task="regression", targets=["a", "b"]
    )
    np.testing.assert_array_equal(found.targets, [[1.5, 1e-3], [1.25, np.nan], [-2, 0.5]])
    with pytest.raises(SphericalError, match=r"line 2.*'1,500'"):
        labelled("file;a\n0;1,500\n1;1,250\n2;2", task="regression")


def test_rows_for_one_file_go_by_time_by_index_or_in_order(tmp_path):
    path, table = climate(tmp_path / "a.nc", [0, 24, 48], t=weather(3)), tmp_path / "labels.csv"
    for content in [
        "date,label\n2001-01-03,c\n2001-01-01,a\n2001-01-02,b\n2001-01-04,d",
        "index,label\n3,c\n1,a\n2,b",
        "label\na\nb\nc",
    ]:
        table.write_text(content)
        assert read(path, labels=str(table)).targets.tolist() == ["a", "b", "c"]
    table.write_text("a\nb\nc")
    with pytest.raises(SphericalError, match="a row for each of the 3"):
        projected(path, labels=str(table))
