"""Runs the examples of the README and the manual, on generated data."""

import re
from pathlib import Path

import mne
import nibabel
import numpy as np
import pytest
import scipy.io

import tenfold

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# The command's own tests follow the tutorials, and check what they find.
FOLLOWED_ELSEWHERE = "tutorials.md"

# These measure the machine, and have their own tests.
TOO_SLOW = ("bench", "tune")


def recording(rng):
    names = ["Fp1", "Fp2", "Fz", "C3", "C4", "Pz", "O1", "O2"]
    volts = 3e-6 * rng.normal(size=(8, 8)) @ rng.laplace(size=(8, 6000))
    raw = mne.io.RawArray(volts, mne.create_info(names, 100, "eeg"), verbose=False)
    onsets = np.arange(3, 55, 4)
    labels = [["left", "right"][n % 2] for n in range(len(onsets))]
    angles = np.linspace(0, 2 * np.pi, len(names), endpoint=False)
    ring = 0.07 * np.stack([np.cos(angles), np.sin(angles), rng.random(len(names))], axis=1)
    montage = mne.channels.make_dig_montage(dict(zip(names, ring, strict=True)), coord_frame="head")
    return raw.set_annotations(mne.Annotations(onsets, 0, labels)).set_montage(montage)


@pytest.fixture
def given(rng, tmp_path, monkeypatch):
    """The variables that examples take for granted. The files are in the current folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    x = np.einsum("ir,jr,kr->ijk", *rng.random((3, 32, 3))) + 0.01 * rng.random((32, 32, 32))
    raw, (first, second) = recording(rng), rng.normal(size=(2, 100, 64))
    for name, array in {"x": x, "cube": x, "data": x, "new": x[:5], "first": first}.items():
        np.save(name, array)
    for name in "recording.edf", "eeg.edf":
        raw.export(name, verbose=False)
    tenfold.RunningPCA(64).add(second).save("other.npz")
    tenfold.tucker(x, 2).save("model.npz")
    classes = np.arange(len(x)) % 2
    np.save("table", x[0] + classes[:, None])
    np.savetxt("classes.txt", classes, "%d")
    np.savetxt("genes.txt", first)
    scipy.io.savemat("study.mat", {"results": {"power": x}})
    nibabel.save(nibabel.Nifti1Pair(x, np.eye(4)), "scan.hdr")
    for subject in "s01", "s02", "s03":
        data = rng.normal(size=(12, 24, 10))
        sizes = {"nbchan": 12, "pnts": 24, "trials": 10, "srate": 100, "xmin": 0}
        scipy.io.savemat(f"{subject}.set", {"EEG": {"data": data, **sizes}})
    arrays = {"x": x, "eeg": raw.get_data(), "first": first, "second": second, "classes": classes}
    return {"np": np, "tenfold": tenfold, "raw": raw, **arrays}


def examples(pattern, flags):
    found = {page.name: re.findall(pattern, page.read_text(), flags) for page in PAGES}
    return [pytest.param(texts, id=name) for name, texts in found.items() if texts]


@pytest.mark.parametrize("blocks", examples(r"^```python\n(.*?)^```", re.M | re.S))
def test_python_examples_run(blocks, given):
    for block in blocks:
        exec(block, given)


@pytest.mark.parametrize(
    "lines",
    [page for page in examples(r"^(?: {4})?tenfold (.*)", re.M) if page.id != FOLLOWED_ELSEWHERE],
)
def test_commands_run(lines, given, command):
    for line in lines:
        if not line.startswith(TOO_SLOW):
            command(line)


def test_pages_with_rust_examples_are_doctests():
    included = (ROOT / "crates/tenfold/src/lib.rs").read_text()
    for page in examples(r"^```rust", re.M):
        assert f'/{page.id}")]' in included


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
