"""Files that are cut, that lie or that are bombs get a clear error, within a gigabyte."""

import gzip
import json
import struct
import sys
import zipfile
import zlib

import numpy as np
import pytest
import scipy.io

import tenfold

h5py = pytest.importorskip("h5py")
mne = pytest.importorskip("mne")
nibabel = pytest.importorskip("nibabel")
tifffile = pytest.importorskip("tifffile")
Image = pytest.importorskip("PIL.Image")

VALUES = np.random.default_rng(0).integers(0, 250, (40, 200)).astype("u1")


def recording():
    return mne.io.RawArray(VALUES * 1e-6, mne.create_info(40, 100.0, "eeg"), verbose="error")


def hdf5(path, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", **options)


WRITERS = {
    "x.npy": lambda path: np.save(path, VALUES),
    "x.npz": lambda path: np.savez_compressed(path, VALUES),
    "x.mat": lambda path: scipy.io.savemat(path, {"x": VALUES}, do_compression=True),
    "x.h5": lambda path: hdf5(path, data=VALUES, compression="gzip"),
    "x.edf": lambda path: tenfold.write(recording(), path),
    "x_raw.fif": lambda path: recording().save(path, verbose="error"),
    "x.nii": lambda path: nibabel.Nifti1Image(VALUES, None).to_filename(path),
    "x.nii.gz": lambda path: nibabel.Nifti1Image(VALUES, None).to_filename(path),
    "x.tif": lambda path: tifffile.imwrite(path, VALUES.reshape(5, 8, 200), compression="zlib"),
    "x.png": lambda path: Image.fromarray(VALUES).save(path),
    "x.jpg": lambda path: Image.fromarray(VALUES).save(path),
    "x.pgm": lambda path: Image.fromarray(VALUES).save(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_cut_files(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    whole = path.read_bytes()
    for length in 0, 3, 20, 130, 300, len(whole) // 2, len(whole) * 9 // 10:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=name):
            np.asarray(tenfold.open(path))


@pytest.mark.parametrize("name", ["x.npz", "x.mat", "x.nii.gz", "x.tif", "x.png"])
def test_a_flipped_bit_in_compressed_data(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        np.asarray(tenfold.open(path))


@pytest.mark.parametrize("codec", [None, "zlib", "gzip"])
def test_chunks_that_are_longer_than_their_description(tmp_path, codec):
    array = {"shape": [4], "chunks": [4], "dtype": "<f4", "compressor": codec and {"id": codec}}
    (tmp_path / ".zarray").write_text(json.dumps(array))
    pack = {None: bytes, "zlib": zlib.compress, "gzip": gzip.compress}[codec]
    (tmp_path / "0").write_bytes(pack(np.ones(4, "<f8").tobytes()))
    with pytest.raises(ValueError, match="more than the 16 bytes"):
        np.asarray(tenfold.open(tmp_path))


def test_the_checksum_of_zstandard_is_verified(tmp_path):
    packed = pytest.importorskip("numcodecs").Zstd(checksum=True).encode(VALUES)
    array = {"shape": [8000], "chunks": [8000], "dtype": "|u1", "compressor": {"id": "zstd"}}
    (tmp_path / ".zarray").write_text(json.dumps(array))
    (tmp_path / "0").write_bytes(packed[:100] + bytes([packed[100] ^ 4]) + packed[101:])
    with pytest.raises(ValueError, match="damaged"):
        np.asarray(tenfold.open(tmp_path))


def test_a_spreadsheet_is_told_from_an_npz(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(ValueError, match="save a spreadsheet as CSV"):
        tenfold.open(tmp_path / "x.xlsx")


def patched(folder, name, at, new):
    path = folder / f"{len(list(folder.iterdir()))}{name}"
    WRITERS[name](path)
    content = bytearray(path.read_bytes())
    at = at(content) if callable(at) else at
    content[at : at + len(new)] = new
    path.write_bytes(content)
    return path


def deflated_zeros(head, megabytes):
    """A raw deflate stream of `head` and then zeros, made without packing them all."""
    packer = zlib.compressobj(wbits=-15)
    first = packer.compress(head) + packer.flush(zlib.Z_FULL_FLUSH)
    block = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    return first + block * megabytes + b"\x03\x00"


def hostile_files(folder):
    def made(name, content):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
        return folder / name

    yield patched(folder, "x.edf", 236, b"99999999"), "cut short"
    yield patched(folder, "x.edf", 252, b"9999"), "signals take"
    yield patched(folder, "x.edf", 244, b"0       "), "sampling rate"
    yield patched(folder, "x.nii", 40, struct.pack("<8h", 7, *[32767] * 7)), "too large"
    yield patched(folder, "x.nii", 40, struct.pack("<4h", 3, *[32767] * 3)), "cut short"
    yield patched(folder, "x.nii", 108, struct.pack("<f", 3e38)), "cut short"
    yield patched(folder, "x_raw.fif", 48, struct.pack(">i", 36)), "circle"

    def link(tiff):
        return 10 + 12 * tiff[8]

    yield patched(folder, "x.tif", link, struct.pack("<I", 8)), "circle"
    yield patched(folder, "x.tif", 18, struct.pack("<I", 2**32 - 1)), "limit"
    yield made("wide.pgm", b"P5 4294967296 4294967296 255 "), "limit"
    huge = b"ENVI\nsamples=4294967296\nlines=4294967296\nbands=2\ndata type=1"
    made("cube.img", b"0")
    yield made("cube.hdr", huge), "too large"

    header = nibabel.Nifti1Header()
    header.set_data_shape((1024, 1024, 1024))
    wrapper = b"\x1f\x8b\x08" + bytes(7)
    yield made("bomb.nii.gz", wrapper + deflated_zeros(header.binaryblock, 4097)), "500 times"
    yield made("bomb.csv.gz", wrapper + deflated_zeros(b"", 4096)), "500 times"
    yield made("small.csv.gz", gzip.compress(b"0\n" * 20_000_000)), "500 times"
    matrix = struct.pack(
        "<16I", 14, 2**31 + 56, 6, 8, 9, 0, 5, 8, 2**16, 2**15, 1, 1, 120, 0, 2, 2**31
    )
    packed = b"\x78\x9c" + deflated_zeros(matrix, 2048)
    element = struct.pack("<2I", 15, len(packed)) + packed
    yield made("bomb.mat", bytes(125) + b"\x01IM" + element), "500 times"
    archive = zipfile.ZipFile(path := folder / "bomb.npz", "w", zipfile.ZIP_DEFLATED)
    with archive, archive.open("x.npy", "w") as entry:
        claim = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(entry, claim)
    yield path, "cut short"
    hdf5(path := folder / "bomb.h5", shape=(10**6, 10**6), dtype="f4", chunks=(100, 100))
    yield path, "500 times"
    for name, chunks in ("blank", [10**4, 10**4]), ("crumbs", [1, 1]):
        shape = [10**4, 10**4] if name == "crumbs" else [10**6, 10**6]
        array = json.dumps({"shape": shape, "chunks": chunks, "dtype": "|u1"})
        yield made(f"{name}/.zarray", array.encode()).parent, "500 times"


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_lies_and_bombs(tmp_path, in_new_process):
    cases = list(hostile_files(tmp_path))
    messages = in_new_process(f"""
        import resource, numpy, tenfold
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 10**9,) * 2)
        for path in {[str(path) for path, _ in cases]}:
            try:
                print(numpy.asarray(tenfold.open(path)).shape)
            except ValueError as error:
                print(error)
    """)
    for (path, cause), message in zip(cases, messages.splitlines(), strict=True):
        assert path.name in message and cause in message
