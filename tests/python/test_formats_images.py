"""Images that other programs write, against what those programs read back."""

import numpy as np
import pytest

import tenfold

nibabel = pytest.importorskip("nibabel")
tifffile = pytest.importorskip("tifffile")
Image = pytest.importorskip("PIL.Image")

AFFINE = np.array([[0, -2, 0, 9], [1.5, 0, 0, -8], [0, 0, -3, 7], [0, 0, 0, 1]])


def sample(shape, dtype="u2"):
    return (np.random.default_rng(0).random(shape) * 120).astype(dtype)


def assert_reads(path, expected, **selection):
    x = tenfold.open(path, **selection)
    np.testing.assert_array_equal(x, expected, strict=True)
    corner = tuple(slice(length // 2, None) for length in expected.shape)
    np.testing.assert_array_equal(x[corner], expected[corner])
    return x


@pytest.mark.parametrize("version", ["Nifti1", "Nifti2"])
@pytest.mark.parametrize(
    ("name", "dtype"),
    [("x.nii", "<i2"), ("x.nii.gz", ">f4"), ("x.img", ">u2"), ("x.hdr.gz", "u1"), ("x.nii", "<f8")],
)
def test_nifti(tmp_path, version, name, dtype):
    kind = getattr(nibabel, version + ("Image" if "nii" in name else "Pair"))
    header = kind.header_class(endianness=">" if ">" in dtype else "<")
    image = kind(sample((4, 5, 3, 6), float) - 40, AFFINE, header, dtype=dtype)
    image.header.set_xyzt_units("mm", "msec")
    image.header.set_zooms((1.5, 2, 3, 800))
    image.to_filename(tmp_path / name)
    x = tenfold.open(tmp_path / name)
    np.testing.assert_allclose(x, nibabel.load(tmp_path / name).get_fdata(), atol=1e-12)
    assert x.axes[3].step == pytest.approx(0.8)
    for written in "y.nii", "y.nii.gz":
        tenfold.write(x, tmp_path / written)
        back = nibabel.load(tmp_path / written)
        np.testing.assert_array_equal(back.get_fdata(), x)
        np.testing.assert_array_equal(back.affine, AFFINE)
        assert back.header.get_zooms() == pytest.approx((1.5, 2, 3, 0.8))
        assert back.header.get_xyzt_units() == ("mm", "sec")


@pytest.mark.parametrize("form", ["quaternion", "none", "analyze"])
def test_nifti_orientations(tmp_path, form):
    kind = nibabel.AnalyzeImage if form == "analyze" else nibabel.Nifti1Pair
    image = kind(sample((4, 5, 3), "i2"), None)
    if form == "quaternion":
        turn = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.1, 0.2, 0.3))
        image.set_qform(turn @ AFFINE, "mni")
    image.to_filename(path := tmp_path / "scan.hdr")
    x = assert_reads(path, sample((4, 5, 3), "i2"))
    np.testing.assert_allclose(x.metadata["voxel_to_world"], nibabel.load(path).affine, atol=1e-5)


def test_a_long_axis_is_written_as_nifti_2(tmp_path):
    tenfold.write(values := sample((40_000, 2)), tmp_path / "long.nii")
    np.testing.assert_array_equal(nibabel.load(tmp_path / "long.nii").dataobj, values)


def test_maps_are_exported_with_the_affine(tmp_path):
    values = sample((4, 5, 3, 30), "f4")
    nibabel.Nifti1Image(values, AFFINE).to_filename(tmp_path / "x.nii")
    model = tenfold.svd(tmp_path / "x.nii", 2, mode=3)
    assert tenfold.export(model, tmp_path / "maps.nii.gz") == [tmp_path / "maps.nii.gz"]
    maps = nibabel.load(tmp_path / "maps.nii.gz")
    np.testing.assert_array_equal(maps.affine, AFFINE)
    np.testing.assert_allclose(maps.get_fdata(), model.vt.T.reshape(4, 5, 3, 2), atol=1e-7)
    with pytest.raises(ValueError, match="no factor runs over all the voxels"):
        tenfold.export(tenfold.tucker(tmp_path / "x.nii", (2, 2, 2, 2)), tmp_path / "none.nii")


GREY = {"photometric": "minisblack"}
RGB = {"photometric": "rgb"}
TIFFS = [
    ((5, 20, 30), "u2", {}),
    ((5, 20, 30), ">i2", {"bigtiff": True, "byteorder": ">", "rowsperstrip": 3}),
    ((5, 20, 30), "u1", {"metadata": None, "photometric": "miniswhite"}),
    ((5, 20, 30), "u1", {"colormap": np.zeros((3, 256), "u2")}),
    ((2, 5, 20, 30), "f2", {"truncate": True}),
    ((5, 20, 30), "u4", {"tile": (16, 16)}),
    ((5, 20, 30), "u2", {"compression": "zlib", "predictor": True, "rowsperstrip": 7}),
    ((5, 20, 30), ">u2", {"compression": "lzw", "predictor": True, "byteorder": ">"}),
    ((5, 20, 30), "f4", {"compression": "zstd", "predictor": True, "tile": (16, 16)}),
    ((5, 20, 16), "f8", {"compression": "zlib", "tile": (16, 16)}),
    ((5, 20, 16), "u2", {"compression": "zstd", "tile": (16, 16)}),
    ((5, 20, 30), "u1", {"compression": "packbits"}),
    ((5, 20, 30), "u2", {"bitspersample": 12}),
    ((2, 20, 30, 3), "u2", {"compression": "lzw", "predictor": True, **RGB}),
    ((2, 20, 30, 3), "f4", {"compression": "zlib", "predictor": True, **RGB}),
    ((2, 3, 20, 30), "u1", {"planarconfig": "separate", "tile": (16, 16), **RGB}),
    ((20, 30, 7), "i4", {"planarconfig": "contig", **GREY}),
    ((2, 5, 2, 20, 30), "u2", {"imagej": True}),
    ((6, 20, 30), "f4", {"imagej": True, "truncate": True, "metadata": {"axes": "TYX"}}),
    ((2, 20, 30, 3), "u1", {"imagej": True}),
    ((2, 5, 2, 20, 30), "u2", {"ome": True, "metadata": {"axes": "CTZYX"}}),
    ((5, 20, 30, 3), "u1", {"ome": True, "compression": "zlib", **RGB}),
]


@pytest.mark.parametrize(("shape", "dtype", "options"), TIFFS)
def test_tiff(tmp_path, shape, dtype, options):
    pytest.importorskip("imagecodecs")
    tifffile.imwrite(tmp_path / "x.tif", sample(shape, dtype), **options)
    assert_reads(tmp_path / "x.tif", tifffile.imread(tmp_path / "x.tif"))


def test_tiff_of_bits_or_jpeg(tmp_path):
    pytest.importorskip("imagecodecs")
    tifffile.imwrite(tmp_path / "bits.tif", bits := sample((5, 9, 13)) > 60)
    assert_reads(tmp_path / "bits.tif", bits.astype("u1"))
    Image.fromarray(sample((40, 30), "u1")).save(path := tmp_path / "x.tif", compression="jpeg")
    np.testing.assert_allclose(tenfold.open(path), tifffile.imread(path).astype(int), atol=1)


@pytest.mark.parametrize("ome", [False, True])
def test_tiff_of_several_series(tmp_path, ome):
    with tifffile.TiffWriter(path := tmp_path / "x.tif", ome=ome) as writer:
        writer.write(sample((5, 8, 9)))
        writer.write(sample((6, 7)))
    with pytest.raises(ValueError, match=r"--variable: 0 \(5 x 8 x 9\), 1 \(6 x 7\)"):
        tenfold.open(path)
    assert_reads(path, sample((6, 7)), variable="1")


def test_tiff_saved_page_by_page(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "x.tif") as writer:
        for index, page in enumerate(sample((5, 8, 9))):
            writer.write(page, compression="zlib" if index == 2 else None)
            writer.write(page[::2, ::2], subfiletype=1)
    assert_reads(path, sample((5, 8, 9)))


def test_ome_tiff_over_several_files(tmp_path):
    values, names = sample((2, 5, 8, 9)), ["a.ome.tif", "b.ome.tif"]
    planes = "".join(
        f'<Channel Name="dye {c}"/><TiffData FirstC="{c}" PlaneCount="5">'
        f'<UUID FileName="{name}">id{c}</UUID></TiffData>'
        for c, name in enumerate(names)
    )
    pixels = f'<Pixels DimensionOrder="XYTZC" SizeC="2" SizeT="5" SizeZ="1">{planes}</Pixels>'
    for c, name in enumerate(names):
        xml = f'<OME UUID="id{c}"><Image>{pixels}</Image></OME>'
        tifffile.imwrite(tmp_path / name, values[c], description=xml, metadata=None)
    assert assert_reads(tmp_path / names[1], values).axes[0].labels == ["dye 0", "dye 1"]


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize(("dtype", "order"), [("i2", 1), ("f4", 0)])
def test_envi(tmp_path, interleave, dtype, order):
    envi, values = pytest.importorskip("spectral.io.envi"), sample((4, 5, 3), dtype)
    known = {"wavelength": [400, 410.5, 430], "wavelength units": "Nanometers"}
    options = {"interleave": interleave, "byteorder": order, "metadata": known}
    envi.save_image(str(tmp_path / "cube.hdr"), values, **options)
    for name in "cube.hdr", "cube.img":
        bands = assert_reads(tmp_path / name, values).axes[2]
        assert (list(bands.coordinates), bands.unit) == (known["wavelength"], "nm")


def test_a_cube_is_read_by_its_own_header(tmp_path):
    for data, header, first in ("cube.img", "cube.hdr", 0), ("cube.bil", "cube.bil.hdr", 6):
        (tmp_path / data).write_bytes(bytes(range(first, first + 6)))
        (tmp_path / header).write_text("ENVI\nlines=2\nsamples=3\nbands=1\ndata type=1")
    assert_reads(tmp_path / "cube.bil", np.arange(6, 12, dtype="u1").reshape(2, 3, 1))


@pytest.mark.parametrize(
    ("ending", "shape", "dtype"),
    [
        ("png", (9, 8), "u1"),
        ("png", (9, 8), "u2"),
        ("PNG", (9, 8, 4), "u1"),
        ("pgm", (9, 8), "u2"),
        ("ppm", (9, 8, 3), "u1"),
        ("tif", (9, 8), "f4"),
        ("jpg", (19, 18), "u1"),
        ("jpeg", (19, 18, 3), "u1"),
    ],
)
def test_folder(tmp_path, ending, shape, dtype):
    names = [f"{name}.{ending}" for name in ("s1/2", "s1/10", "S2/1", "s10/01")]
    for name, values in zip(names, sample((4, *shape), dtype), strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(values).save(tmp_path / name, subsampling=0)
    for stray in "README.txt", f"s1/._2.{ending}":
        (tmp_path / stray).write_text("not an image")
    x = tenfold.open(tmp_path)
    expected = np.array([Image.open(tmp_path / name) for name in names], float)
    np.testing.assert_allclose(x, expected, atol=3 if ending[0] == "j" else 0)
    assert (x.dtype, x.axes[0].labels) == (dtype, names)
    Image.fromarray(sample((3, 3), "u1")).save(tmp_path / "z.png")
    with pytest.raises(ValueError, match=r"z\.png: it is 3 x 3 uint8, and"):
        np.asarray(tenfold.open(tmp_path))


def test_palettes_and_plain_pgm(tmp_path):
    image = Image.fromarray(sample((9, 8, 3), "u1")).quantize(16)
    image.save(tmp_path / "x.png", transparency=0)
    assert_reads(tmp_path / "x.png", np.asarray(image.convert("RGB")))
    (tmp_path / "x.pgm").write_text("P2\n# a remark\n3 2\n300\n0 1 2\n3 4 300\n")
    assert_reads(tmp_path / "x.pgm", np.array([[0, 1, 2], [3, 4, 300]], "u2"))
