"""The HTML report."""

import base64
import io
import re
from html.parser import HTMLParser

import mne
import numpy as np
import pytest
from matplotlib.image import imread

import tenfold

HOSTILE = "</style><script>alert(1)</script>\"'<img src=x onerror=alert(1)>&amp;\u202e"
TAGS = """html head meta title link body div style header footer section h1 h2 h3 p small span i br
    dl dt dd figure figcaption img svg path circle"""
TEN_TWENTY = ["Fp1", "Fp2", "F7", "Fz", "F8", "T7", "C3", "Cz", "C4", "T8", "Pz", "O1", "O2"]


class Page(HTMLParser):
    """A page that has only the report's own tags, all closed, and loads nothing."""

    def __init__(self, html):
        super().__init__()
        self.text, self.images, self.open = "", [], []
        self.feed(html)
        assert not self.open
        assert not re.search(r"NaN|\binf\b", re.sub(r'base64,[^"]*', "", html))

    def handle_starttag(self, tag, attrs):
        assert tag in TAGS.split()
        for name, value in attrs:
            assert not name.startswith("on")
            assert name not in ("src", "href") or value.startswith("data:")
        if tag == "img":
            self.images.append(base64.b64decode(dict(attrs)["src"].partition(",")[2]))
        if tag not in ("meta", "link", "img", "br"):
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data

    def picture(self, index):
        return imread(io.BytesIO(self.images[index]))


def epochs_of(x, names, conditions=("left", "right")):
    events = np.array([[10 * trial, 0, trial % 2] for trial in range(len(x))])
    codes = {name: code for code, name in enumerate(conditions)}
    info = mne.create_info(names, 100, "eeg")
    return mne.EpochsArray(x, info, events, event_id=codes, verbose="error")


@pytest.mark.filterwarnings("ignore::tenfold.ConvergenceWarning")
@pytest.mark.parametrize(
    "fit",
    [
        lambda x: tenfold.svd(x, 3),
        lambda x: tenfold.svd(x, 3, mode=1),
        lambda x: tenfold.nmf(x, 2, mode=2),
        lambda x: tenfold.tucker(x, (2, 3, 1)),
        lambda x: tenfold.tucker(x, (2, 3), group=(0, 1)),
        lambda x: tenfold.cp(x, 2, max_iter=5),
        lambda x: tenfold.pca(x, 3),
        lambda x: tenfold.ica(x, 3),
        lambda x: tenfold.mwca(x, (2, 2, 2), ("pca", "nmf", "pca")),
        lambda x: tenfold.rank(x, 2),
        tenfold.cocluster,
    ],
)
def test_every_model_makes_a_page_where_labels_stay_text(rng, fit):
    x = rng.random((12, 6, 40))
    x[:6, :4, :15] = 3 + 0.01 * x[:6, :4, :15]
    model = fit(epochs_of(x, [f"{n}{HOSTILE}" for n in range(6)], ["<b>left", HOSTILE]))
    page = Page(model.report())
    assert "of a 12 \N{MULTIPLICATION SIGN} 6" in page.text
    assert "\u202e" not in page.text
    Page(model._repr_html_())


def test_a_scalp_map_is_red_where_the_component_is(rng):
    x = 0.01 * rng.normal(size=(8, len(TEN_TWENTY), 50))
    x[:, TEN_TWENTY.index("F7")] += np.outer(rng.random(8), np.hanning(50))
    page = Page(tenfold.cp(epochs_of(x, TEN_TWENTY, ["<b>left", "right"]), 1).report())
    green = page.picture(0)[..., 1]
    row, column = np.divide(np.unravel_index(green.argmin(), green.shape), green.shape)
    assert (row, column) == pytest.approx((0.27, 0.18), abs=0.1)
    assert "<b>left" in page.text
    assert "time (s) \N{MIDDLE DOT} peak at 0.2" in page.text


def test_masked_pixels_are_transparent(rng):
    mask = np.zeros((20, 30), bool)
    mask[2:9, 5:] = True
    model = tenfold.svd(rng.random((20, 30, 15)), 2, mode=(0, 1), mask=mask)
    np.testing.assert_array_equal(Page(model.report()).picture(0)[..., 3], mask)


def test_long_axes_and_many_components_make_a_small_page(rng):
    x = rng.normal(size=(3, 10**6)).astype(np.float32)
    x[0, 765432] = 1e4
    long = tenfold.svd(x, 2).report()
    assert len(long) < 50_000
    assert "peak at 765432" in long
    assert len(tenfold.svd(rng.normal(size=(200, 900)), 200).report()) < 2_500_000


def test_the_notebooks_styles_are_left_alone(rng):
    html = tenfold.svd(rng.random((5, 6)), 2)._repr_html_()
    style = re.search("<style>(.*)</style>", html, re.DOTALL)[1]
    selectors = [found.strip() for found in re.findall(r"([^{};]+)\{", style)]
    assert all(selector.startswith((".tenfold-report", "@media")) for selector in selectors)
    assert " id=" not in html


def test_the_page_is_written_as_it_is_returned(rng, tmp_path):
    page = tenfold.svd(rng.random((5, 6)), 2).report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == page


def test_spatial_ica_of_a_real_scan_gives_maps_and_no_run_offsets(test_data):
    scan = test_data / "real/fmri/haxby_bold_1slice.nii.gz"
    model = tenfold.ica(scan, 10, mode=3, mask="auto", detrend=3, runs=12)
    courses = model.mixing.T.reshape(10, 12, 121)
    assert (courses.mean(2).var(1) / courses.var((1, 2))).max() < 1e-6
    page = Page(model.report())
    assert len(page.images) == 10
    assert page.picture(0).shape == (20, 40, 4)
