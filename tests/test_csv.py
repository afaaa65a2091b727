import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import blobs, run_cli

import daskclust as dc

FRAME = pd.DataFrame(blobs(200, 3, 4, seed=3)[0], columns=["a", "b", "c"]).assign(trip_id=np.arange(200)[::-1] * 1000)
SMALL = FRAME.round(2).assign(note=["x", "y y"] * 100)
CSV = SMALL.to_csv(index=False)
DIALECTS = {
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "bom-crlf": "\ufeff" + CSV.replace("\n", "\r\n"),
    "blank-rows": CSV.replace("\n", "\n\n", 5) + ",,,,\n\n",
    "title": "Trips in 2020\n\n" + CSV,
    "decimal-commas": SMALL.to_csv(index=False, sep=";", decimal=","),
    "quoted-decimal-commas": SMALL.to_csv(index=False, decimal=","),
    "index": SMALL.to_csv(),
    "cr": CSV.replace("\n", "\r"),
    "padded-title": "Trips in 2020,,,,\nSource: a survey,,,,\n,,,,\n" + CSV,
    "trailing-delimiters": CSV.replace("\n", ",\n"),
    "short-rows": CSV.replace(",x\n", "\n").replace("\n", "\n\n  \n", 3),
    "quoted-line-ends": CSV.replace("y y", '"y,\n""y"""'),
    "spark-quotes": CSV.replace("y y", '"a \\"y\\", and more"'),
    "windows-paths": CSV.replace("y y", '"C:\\y\\"'),
    "spaces": CSV.replace(",", ", "),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_csv_dialects(tmp_path, name):
    (tmp_path / "x.csv").write_bytes(DIALECTS[name].encode())
    dataset = dc.open(tmp_path / "x.csv")
    assert dataset.feature_names == ["a", "b", "c"]
    np.testing.assert_array_equal(dataset.to_dask_array(), SMALL[["a", "b", "c"]])


@pytest.mark.parametrize("header", ["", "0,1\n", "a,b\n"])
def test_csv_headers_and_gaps(tmp_path, header):
    (tmp_path / "x.csv").write_text(header + "1.5,2\n3.5,\n5.5,6\n")
    np.testing.assert_array_equal(dc.open(tmp_path / "x.csv").to_dask_array(), [[1.5, 2], [3.5, np.nan], [5.5, 6]])


def test_csv_na_is_missing_only_among_numbers(tmp_path):
    (tmp_path / "x.csv").write_text("a,country\n1.5,NA\nNA,DE\n2.5,FR\n")
    with pytest.warns(dc.ClusteringWarning, match="Skipped 1"):
        model = dc.KMeans(1).fit(tmp_path / "x.csv")
    dc.write_labels(model, tmp_path / "x.csv", tmp_path / "out", keep="country")
    assert pd.read_parquet(tmp_path / "out").to_dict("list") == {
        "country": ["NA", "DE", "FR"],
        "cluster": [0, -1, 0],
    }


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "oops", "3"], "'oops' in row 1"),
        (['"1,234"', "12", '"9,000"'], "decimals or thousands"),
        (["$1", "$2", "$3"], r"'\$1'"),
    ],
)
def test_a_csv_column_of_numbers_is_never_dropped(tmp_path, cells, message):
    (tmp_path / "x.csv").write_text("a,b\n" + "".join(f"1,{cell}\n" for cell in cells))
    with pytest.raises(dc.DataError, match=f"Column 'b' .*{message}"):
        dc.open(tmp_path / "x.csv")
    assert dc.open(tmp_path / "x.csv", columns=["a"]).n_rows == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"a,b\n1,2\n3,4,5\n6,7,8\n9,9,9\n", "Row 1 .* column 3"),
        (b"a,b\n" + b"1,2\n" * 9 + b"3,4,5\n" + b"1,2\n" * 9, "Row 9 .* column 3"),
        (b"id,a\n1,2\n2,3\nTotal,5\n", "is a total"),
        (b"a,city\n1,K\xf6ln\n", "UTF-8"),
        (b'a,size\n1,small\n2,"5 inch\n3,large\n4,small\n', "Row 1 .* never closed"),
        (b"", "empty"),
    ],
)
def test_csv_that_is_not_a_table(tmp_path, text, message):
    (tmp_path / "x.csv").write_bytes(text)
    with pytest.raises(dc.DataError, match=message):
        dc.open(tmp_path / "x.csv")


def values(tmp_path, text, **options):
    (tmp_path / "x.csv").write_text(text)
    return np.asarray(dc.open(tmp_path / "x.csv", **options).to_dask_array())


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("a,b\n1,2\n,\n3,4\n,\n", [[1, 2], [np.nan, np.nan], [3, 4]]),
        ("a,b\n,\n1,2\n", [[np.nan, np.nan], [1, 2]]),
        ('a\n1\n""\n3\n', [[1], [np.nan], [3]]),
    ],
)
def test_a_row_of_empty_cells_keeps_its_place(tmp_path, text, wanted):
    np.testing.assert_array_equal(values(tmp_path, text), wanted)


@pytest.mark.parametrize("names", ["400,410,420", "443,490,560", "4000.5,3990.2,3000"])
def test_a_header_of_numbers_is_asked_about(capsys, tmp_path, names):
    rows = np.random.default_rng(0).random((50, 3)).round(4)
    text = names + "\n" + pd.DataFrame(rows).to_csv(index=False, header=False)
    with pytest.raises(dc.DataError, match="header=True"):
        values(tmp_path, text)
    np.testing.assert_array_equal(values(tmp_path, text, header=True), rows)
    assert len(values(tmp_path, text, header=False)) == 51
    assert "--header or --no-header" in run_cli(capsys, "info", tmp_path / "x.csv")[2]
    assert "50 rows" in run_cli(capsys, "info", tmp_path / "x.csv", "--header")[1]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", [[5.1, 3.5], [4.9, 3]]),
        ("country,2019,2020\nPeru,1.5,2\nChad,3,4\n", [[1.5, 2], [3, 4]]),
        ("1,2,3\n4,5,6\n7,8,9\n", [[1, 2, 3], [4, 5, 6], [7, 8, 9]]),
        (",a\n0,1.5\n1,2.5\n", [[1.5], [2.5]]),
        ("Title\n\n1.5,7\n2.5,3\n", [[1.5, 7], [2.5, 3]]),
        ("1.5,True\n2.5,False\n", [[1.5, 1], [2.5, 0]]),
    ],
)
def test_the_first_row(tmp_path, text, wanted):
    np.testing.assert_array_equal(values(tmp_path, text), wanted)


def test_header_is_for_csv_alone():
    with pytest.raises(dc.DataError, match="`header` does not apply"):
        dc.open(FRAME, header=True)


def test_parts_may_be_empty_or_compressed(tmp_path):
    (tmp_path / "part-0.csv").touch()
    (tmp_path / "part-1.csv.gz").write_bytes(gzip.compress(b"a,b\n1,2\n"))
    (tmp_path / "part-2.csv").write_text("a,b\n")
    (tmp_path / "part-3.csv.zst").write_bytes(pa.compress(b"b,a\n4,3\n", "zstd", asbytes=True))
    (tmp_path / "README.txt").write_text("About this data")
    np.testing.assert_array_equal(dc.open(tmp_path).to_dask_array(), [[1, 2], [3, 4]])


@pytest.mark.parametrize(("usual", "stray"), [("1.5", "2,5"), ("1,5", "2.5")])
def test_one_stray_decimal_mark_is_named(tmp_path, usual, stray):
    with pytest.raises(dc.DataError, match=f"'{stray}' in row 7"):
        values(tmp_path, "a;b\n" + f"1;{usual}\n" * 7 + f"1;{stray}\n" + f"1;{usual}\n")


def test_one_column_of_decimal_commas_is_not_split(tmp_path):
    with pytest.raises(dc.DataError, match="header does not name"):
        values(tmp_path, "a\n1,5\n2,25\n3,5\n")


def test_rows_far_into_a_file_keep_their_numbers(tmp_path):
    rows = "1.5,2.5\n" * 600_000
    found = values(tmp_path, f"a,b\n\n{rows}\n7\n{rows}")
    assert (found.shape, np.flatnonzero(found[:, 0] == 7).tolist()) == ((1_200_001, 2), [600_000])
    with pytest.raises(dc.DataError, match="Row 600000 .* column 3"):
        values(tmp_path, f"a,b\n{rows}1,2,3\n")


def test_two_stray_quotes_do_not_swallow_the_rows_between(tmp_path):
    (tmp_path / "x.csv").write_text('a,note,b\n1,x,2\n3,"y,4\n5,z,6\n7,w",8\n9,v,10\n')
    with pytest.raises(dc.DataError, match=r"Row 1 .* opens a quote"):
        dc.open(tmp_path / "x.csv")
