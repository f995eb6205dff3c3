"""Tenfold's ICA as an ``mne.preprocessing.ICA``. It needs ``pip install tenfold[mne]``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mne
import numpy as np

from . import _recordings
from ._components import ica, pca

__all__ = ["fit_ica"]


def fit_ica(
    inst: Any,
    n_components: int | None = None,
    method: str | None = None,
    *,
    picks: Sequence[str] | None = None,
    reject_by_annotation: bool = True,
    **settings: Any,
) -> Any:
    """A fitted ``mne.preprocessing.ICA``, with which MNE's plots, ``apply`` and ``save`` work.

    As in MNE, each channel type is scaled to unit variance first.

    Parameters
    ----------
    inst
        An ``mne.io.Raw`` or ``mne.Epochs``. ICA works best after a high-pass filter at about 1 Hz.
    n_components
        The most components. The default is the numerical rank.
    method
        ``"infomax"`` (the default, in its extended form) or ``"fastica"``.
    picks
        The names of the channels to use. The default is the data channels that are not marked bad,
        which leaves out EOG, ECG and the like.
    reject_by_annotation
        Whether to leave out the segments of a Raw whose annotation starts with ``bad``.
    **settings
        Other keywords of `tenfold.ica`, such as `device` and `seed`.
    """
    is_raw = isinstance(inst, mne.io.BaseRaw)
    if not is_raw and not isinstance(inst, mne.BaseEpochs):
        raise ValueError(f"fit_ica takes an MNE Raw or Epochs, not {type(inst).__name__}")
    chosen = _channels(inst, picks)
    if is_raw:
        data = inst.get_data(chosen, reject_by_annotation="omit" if reject_by_annotation else None)
    else:
        data = np.moveaxis(inst.get_data(chosen), 1, 0).reshape(len(chosen), -1)
    if not data.size:
        raise ValueError("no samples are left once the bad segments and epochs are left out")

    fitted = mne.preprocessing.ICA(method=method or "infomax", verbose=False)
    fitted.info = mne.pick_info(inst.info, chosen, verbose=False)
    with fitted.info._unlock():
        fitted.info["comps"] = []
    fitted.ch_names = fitted.info["ch_names"]
    # MNE's own scaling and projectors, since its `apply` undoes just these.
    fitted._compute_pre_whitener(data)
    fitted.pre_whitener_[fitted.pre_whitener_ == 0] = 1
    data = fitted._pre_whiten(data)

    model = ica(data, n_components, method, mode=0, **settings)
    count = len(model.unmixing)
    # MNE wants an orthonormal basis whose first rows span the components.
    basis = np.linalg.svd(model.mixing)[0].T
    principal = pca(data, mode=0, device=settings.get("device"))
    fitted.pca_mean_ = model.mean.copy()
    fitted.pca_components_ = basis
    fitted.pca_explained_variance_ = (
        np.square(basis @ principal.components.T) @ principal.explained_variance
    )
    fitted.mixing_matrix_ = basis[:count] @ model.mixing
    fitted.unmixing_matrix_ = np.linalg.inv(fitted.mixing_matrix_)

    if fitted.method == "infomax":
        fitted.fit_params["extended"] = model.settings["extended"]
    fitted.n_components, fitted.n_components_ = n_components and count, count
    fitted.n_samples_, fitted.n_iter_ = data.shape[1], model.iterations
    fitted.reject_ = None if is_raw else inst.reject and dict(inst.reject)
    fitted.current_fit = "raw" if is_raw else "epochs"
    fitted._update_ica_names()
    return fitted


def _channels(inst: Any, names: Sequence[str] | None) -> list[int]:
    if names is None:
        types = inst.get_channel_types()
        return [index for index in _recordings.picks(inst) if types[index] != "ref_meg"]
    return sorted(map(int, mne.pick_channels(inst.ch_names, list(names), ordered=True)))
