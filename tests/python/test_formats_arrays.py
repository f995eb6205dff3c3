"""Arrays and tables that other programs write."""

import csv
import gzip

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import tenfold

h5py = pytest.importorskip("h5py")


def sample(shape=(7, 30, 11), dtype="f4"):
    steps = np.random.default_rng(0).integers(0, 3, np.prod(shape))
    return (steps.cumsum() // 5 % 120).reshape(shape).astype(dtype)


def assert_reads(path, expected, variable=None):
    x = tenfold.open(path, variable)
    np.testing.assert_array_equal(x, expected)
    assert x.dtype == expected.dtype.newbyteorder("=")
    corner = tuple(slice(length - 2, None) for length in expected.shape)
    np.testing.assert_array_equal(x[corner], expected[corner])
    return x


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(tmp_path, save):
    values = np.asfortranarray(sample(dtype=">i2"))
    save(path := tmp_path / "x.npz", x=values, rate=250.0, names=["a", "b"], more={"a": 1})
    assert_reads(path, values)
    save(path, **{"x": values, "a.b": np.ones(3), "z": np.ones(4, complex)})
    with pytest.raises(ValueError, match=r"x \(7 x 30 x 11\), a\.b \(3\), z \(not readable\)"):
        tenfold.open(path)
    with pytest.raises(ValueError, match="complex"):
        tenfold.open(path, "z")
    assert_reads(path, np.ones(3), "a.b")


def test_npz_keeps_labels_and_models_are_told_apart(tmp_path):
    (tmp_path / "x.csv").write_text("gene,a,b\np,1,2\nq,3,5\n")
    table = tenfold.open(tmp_path / "x.csv")
    tenfold.write(table, tmp_path / "x.npz")
    assert assert_reads(tmp_path / "x.npz", np.load(tmp_path / "x.npz")["data"]).axes == table.axes
    (model := tenfold.svd(tmp_path / "x.npz", 1)).save(tmp_path / "model.npz")
    assert tenfold.load(tmp_path / "model.npz").axes == table.axes
    with pytest.raises(ValueError, match="model, not a tensor"):
        tenfold.open(tmp_path / "model.npz")
    assert_reads(tmp_path / "model.npz", model.u, "u")
    tenfold.write(table, tmp_path / "x.npy")
    assert_reads(tmp_path / "x.npy", np.array([[1.0, 2], [3, 5]]))


@pytest.mark.parametrize("version", ["5", "7", "7.3"])
def test_mat(tmp_path, version):
    cells = np.empty((1, 2), object)
    cells[0] = sample((2, 3), "u1"), sample((4, 5), "i8")
    variables = {"x": sample(), "study": {"trial": cells, "name": "text"}, "z": np.ones(3) * 1j}
    path = tmp_path / "x.mat"
    if version == "7.3":
        options = {"store_python_metadata": False, "compress_size_threshold": 1000}
        pytest.importorskip("hdf5storage").savemat(str(path), variables, **options)
    else:
        variables["thin"] = scipy.sparse.eye(3)
        scipy.io.savemat(path, variables, do_compression=version == "7")
    assert_reads(path, sample(), "x")
    assert_reads(path, cells[0, 1], "study.trial{2}")
    with pytest.raises(ValueError, match=r"x \(7 x 30 x 11\), study\.trial\.2 \(4 x 5\)"):
        tenfold.open(path)
    with pytest.raises(ValueError, match="complex"):
        tenfold.open(path, "z")


@pytest.mark.parametrize("library", ["earliest", "latest"])
@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("f4", {}),
        (">i2", {"chunks": (2, 7, 4)}),
        ("f2", {"compression": "gzip", "shuffle": True, "fletcher32": True, "chunks": (7, 4, 4)}),
        ("f8", {"compression": "lzf", "maxshape": (None, 30, 11)}),
        ("u2", {"scaleoffset": 0, "maxshape": (None, None, 11)}),
    ],
)
def test_hdf5(tmp_path, library, dtype, options):
    with h5py.File(path := tmp_path / "x.h5", "w", libver=library, userblock_size=512) as file:
        file.create_dataset("a/b", data=sample(dtype=dtype), **options)
        file["rate"], file["name"] = 250.0, "text"
    assert_reads(path, sample(dtype=dtype))
    assert_reads(path, sample(dtype=dtype), "/a/b")


def test_hdf5_blanks_loops_and_links(tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["secret"] = np.ones(3)
    with h5py.File(path := tmp_path / "x.h5", "w") as file:
        file.create_dataset("x", (4, 6), "i4", chunks=(2, 2), fillvalue=7)[:2, :2] = 1
        file["loop"], file["far"] = file["/"], h5py.ExternalLink(tmp_path / "other.h5", "secret")
        expected = file["x"][:]
    assert_reads(path, expected, "x")
    for variable in None, "far":
        with pytest.raises(ValueError, match=r"x \(4 x 6\)"):
            tenfold.open(path, variable)


def zarr_options():
    zarr, codecs = pytest.importorskip("zarr"), pytest.importorskip("numcodecs")
    blosc = [
        codecs.Blosc(name, shuffle=shuffle)
        for name in ("lz4", "blosclz", "zstd", "zlib")
        for shuffle in range(3)
    ]
    others = [None, codecs.Zlib(), codecs.GZip(), codecs.Zstd(), codecs.LZ4()]
    yield from ({"zarr_format": 2, "compressors": codec} for codec in blosc + others)
    yield {"zarr_format": 2, "order": "F", "chunk_key_encoding": {"name": "v2", "separator": "/"}}
    yield {"compressors": [zarr.codecs.BloscCodec(blocksize=999), zarr.codecs.Crc32cCodec()]}
    yield {"filters": zarr.codecs.TransposeCodec(order=(2, 0, 1))}
    yield {"serializer": zarr.codecs.BytesCodec(endian="big"), "compressors": None}
    yield {"shards": (8, 32, 16), "dimension_names": ["a", "b", "c"]}


@pytest.mark.parametrize("dtype", ["u2", "f8"])
def test_zarr(tmp_path, dtype):
    for number, options in enumerate(zarr_options()):
        path, values = tmp_path / f"{number}.zarr", sample(dtype=dtype)
        values[:4, :16] = 9
        group = pytest.importorskip("zarr").open_group(path, zarr_format=options.get("zarr_format"))
        options.pop("zarr_format", None)
        layout = {"shape": values.shape, "dtype": dtype, "chunks": (4, 16, 8), "fill_value": 9}
        group.create_array("x", **layout, **options)[:] = values
        assert_reads(path, values)
    assert [axis.name for axis in tenfold.open(path / "x").axes] == ["a", "b", "c"]


@pytest.mark.parametrize("chunks", [(1, 300, 700), (7, 64, 64), (50, 100, 33)])
def test_chunks_beyond_one_window(tmp_path, chunks):
    zarr, codecs = pytest.importorskip("zarr"), pytest.importorskip("numcodecs")
    values = np.resize(sample((9001,)), (50, 300, 700))
    options = {"data": values, "chunks": chunks, "compressors": codecs.Blosc("blosclz")}
    zarr.create_array(tmp_path / "large", zarr_format=2, **options)
    assert_reads(tmp_path / "large", values)


NUMBERS = np.array([[1.5, -2, 30], [4, 0.25, 6], [7, 8, 1e-3]])
ROWS, COLUMNS = ["p", "q r", "s"], ["a", "b", "c"]
TABLES = [
    ("1.5 -2  30\n 4\t.25 6\n7 8 1.0D-3", None, None),
    (
        "\ufeff# a, b, c\r\n1.5, \u22122, 30,\r\n\r\n4, 0.25, +6,\r\n,,,\r\n7, 8, 1e-3,\r\n",
        None,
        None,
    ),
    ("sep=;\nRun 3;;\n\na;b;c\n1,5;-2;30\n4;0,25;6\n7;8;0,001\nBy a lab;;\n", None, COLUMNS),
    ('id,a,b,c\rp,"1,5",-2,30\r"q r",4,"0,25",6\rs,7,8,"0,001"', ROWS, COLUMNS),
    ('"a" "b" "c"\n"p" 1.5 -2 30\n"q r" 4 0.25 6\n"s" 7 8 0.001\n', ROWS, COLUMNS),
    ("a\tb\tc\tkind\nmV\tmV\tmV\t\n1.5\t-2\t30\tp\n4\t.25\t6\tq r\n7\t8\t.001\ts", ROWS, COLUMNS),
    (",0,1,2\n0,1.5,-2,30\n1,4,0.25,6\n2,7,8,0.001\n", list("012"), list("012")),
    ("0,1,2\n1.5,-2.0,30\n4,0.25,6\n7,8,0.001\n", None, list("012")),
    ("id,a,b,c\n,-,-,-\n#p,1.5,-2,30\nq,4,.25,6\n% s,7,8,.001\n", ["#p", "q", "% s"], COLUMNS),
    ("p,1.5,-2,30\nq r,4,0.25,6\ns,7,8,0.001\nTotal,12.5,6.25,36.001\n", ROWS, None),
    ("p|1.5|-2|30\nq r|4|0.25|6\ns|7|8|0.001\n", ROWS, None),
    ('a,"b\n""2""",c\n1.5,-2,30\n4,0.25,6\n7,8,0.001', None, ["a", 'b\n"2"', "c"]),
]


@pytest.mark.parametrize(("text", "rows", "columns"), TABLES)
def test_tables_as_people_save_them(tmp_path, text, rows, columns):
    (tmp_path / "x.csv").write_bytes(text.encode())
    (tmp_path / "x.txt").write_bytes(text.lstrip("\ufeff").encode("utf-16"))
    (tmp_path / "x.csv.gz").write_bytes(gzip.compress(text.encode()))
    for name in "x.csv", "x.txt", "x.csv.gz":
        x = assert_reads(tmp_path / name, NUMBERS)
        assert [axis.labels for axis in x.axes] == [rows, columns]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (",2,NA\n4,,6\nnan,#N/A,9", [[np.nan, 2, np.nan], [4, np.nan, 6], [np.nan, np.nan, 9]]),
        ("a;b\n1.234,5;2\n1.000;3", [[1234.5, 2], [1000, 3]]),
        ("a\n1\n2\n", [[1.0], [2.0]]),
        ("0 1 2\n3 4 5", [[0.0, 1, 2], [3, 4, 5]]),
        pytest.param(("0       " * 40 + "\n") * 2, np.zeros((2, 40)), id="begins as EDF does"),
        pytest.param("P3\tP4\n1\t2\n3\t4", [[1.0, 2], [3, 4]], id="begins as PPM does"),
    ],
)
def test_missing_values_and_groups(tmp_path, text, expected):
    (tmp_path / "x.csv").write_text(text)
    assert_reads(tmp_path / "x.csv", np.array(expected))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"1,2,3\n4,5x,6\n7,8,9\n1,2,3", 'line 2, column 2: "5x" is not a number'),
        (b"1,2x,3\n4,5,6\n7,8,9\n1,2,3", 'line 1, column 2: "2x" is not a number'),
        (b"#DIV/0!,2,3\n4,5,6\n7,8,9", 'line 1, column 1: "#DIV/0!" is not a number'),
        (b"a,b\n1,5%\n2,6%\n3,7%", 'line 2, column 2: "5%" is not a number'),
        (b"0,1,2\n1.,-2.0,5,-2.0,", "line 1 has 3 cells"),
        (b"1,2,3\n4,5,6\n7,8", "line 3 has 2 cells, and most lines have 3"),
        (b"1,234\t5\n6\t7", "decimals or thousands"),
        (b"\xb5V,b\n1,2", "line 1 is not UTF-8"),
        (b"only words\nhere", "no table of numbers"),
    ],
)
def test_tables_that_are_refused(tmp_path, text, cause):
    (tmp_path / "x.csv").write_bytes(text)
    with pytest.raises(ValueError, match=cause):
        tenfold.open(tmp_path / "x.csv")


def test_factors_are_exported_with_labels_that_stay_text(tmp_path):
    (tmp_path / "x.csv").write_text('gene,a,b\n=1+2,1,2\n"-q,r",3,5\n@s,1,0\n')
    model = tenfold.svd(tmp_path / "x.csv", 2)
    paths = tenfold.export(model, tmp_path / "out.csv")
    assert [path.name for path in paths] == ["out_u.csv", "out_vt.csv"]
    header, *rows = csv.reader(paths[0].read_text().splitlines())
    assert header == ["gene", "component 0", "component 1"]
    assert [row[0] for row in rows] == ["'=1+2", "'-q,r", "'@s"]
    assert assert_reads(paths[0], model.u.astype(float)).axes[0].labels == ["=1+2", "-q,r", "@s"]
