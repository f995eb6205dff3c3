"""Writing tensors, and exporting a model's factors."""

from __future__ import annotations

import os
import pathlib

from . import _native
from ._arguments import Path
from ._model import Model
from ._tensor import TensorLike, handle

__all__ = ["export", "write"]


def write(x: TensorLike, path: Path, *, like: TensorLike | None = None) -> None:
    """Writes `x` in pieces, in the format that the extension of `path` names.

    The formats are .npy, .npz (which keeps every label), .edf, .bdf, .nii, .nii.gz, .csv and .tsv.

    Parameters
    ----------
    like
        A file, `Tensor` or recording of the same shape, whose channel names, sampling rate, events
        or affine are written with the values of `x`.
    """
    tensor = handle(x)
    if like is not None:
        pattern = handle(like)
        if pattern.shape != tensor.shape:
            raise ValueError(f"x has the shape {tensor.shape}, and `like` has {pattern.shape}")
        if pattern.metadata:
            tensor = tensor.with_metadata({**pattern.metadata, "quantum": None})
    sources = [*(x if isinstance(x, list | tuple) else [x]), like]
    _native.write_tensor(tensor, path, [s for s in sources if isinstance(s, str | os.PathLike)])


def export(model: Model, path: Path, factor: str | None = None) -> list[pathlib.Path]:
    """Writes the factors of `model`, and returns the files.

    A .csv or .tsv has a column for each component, after the labels of its rows. A .nii or .nii.gz
    holds the spatial maps, one volume for each component, with the affine of the scan. Several
    factors go to several files: ``out.csv`` gives ``out_w.csv`` and ``out_h.csv``.

    Parameters
    ----------
    factor
        The name of the one factor to write, such as ``"w"`` or ``"factor_0"``.
    """
    return _native.export(model._handle, path, factor)
