"""Coclustering, and feature selection by class."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._arguments import Array, Options
from ._model import Model, Record, fit
from ._tensor import TensorLike

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Cocluster", "Coclustering", "FeatureSelection", "cocluster", "select_features"]


@dataclass(frozen=True, eq=False)
class Cocluster:
    """Some indices of every mode, on which the values follow one pattern.

    ``x[numpy.ix_(*cocluster.indices)]`` is its block.
    """

    indices: tuple[Array, ...]
    """For each mode, ascending indices."""
    labels: tuple[list[str] | None, ...]
    """For each mode, the labels of those indices, where the input has any."""
    kind: str
    """``constant``, ``constant_along``, ``additive``, ``multiplicative`` or ``linear``."""
    constant_along: tuple[int, ...]
    """The modes along which the pattern does not change."""
    score: float
    """The evidence against the background, in nats, net of the cost of the search."""
    noise: float
    """The standard deviation of the values about the pattern."""
    picture: Array = field(repr=False)
    """A sorted sample of the values, for a heat map: the first mode by all the others."""


class Coclustering(Model, method="cocluster"):
    """The coclusters of a tensor."""

    coclusters: list[Cocluster]
    """Best first."""

    def __init__(self, native: _native.Model, record: Record) -> None:
        fields, arrays = record
        self.coclusters = [
            Cocluster(
                tuple(arrays[f"indices_{number}_{mode}"] for mode in range(len(found["indices"]))),
                tuple(found["labels"]),
                found["kind"],
                tuple(found["constant_along"]),
                found["score"],
                found["noise"],
                arrays[f"picture_{number}"],
            )
            for number, found in enumerate(fields["coclusters"])
        ]


class FeatureSelection(Model, method="select_features"):
    """The features that cocluster with a class, as ``tenfold select-features`` saves them."""

    indices: Array
    """The kept features, ascending, numbered in C order."""
    scores: Array
    """For every feature, its evidence in nats, summed over the classes."""


def cocluster(
    x: TensorLike,
    *,
    detector: str | None = None,
    max_coclusters: int | None = None,
    **options: Unpack[Options],
) -> Coclustering:
    """Finds the blocks of `x` whose values follow a pattern. NaN is a missing value.

    Blocks may overlap, and most indices may be in none. Noise gives no cocluster.

    Parameters
    ----------
    detector
        How blocks are proposed from the singular vectors: ``"lga"``, the linear grouping
        algorithm and the default, or ``"hough"``, the Hough transform.
    max_coclusters
        The search stops once it has this many, from 1 to 100. The default is 30.
    **options
        See `Options`.

    Examples
    --------
    >>> import numpy as np, tenfold
    >>> x = np.random.default_rng(0).normal(size=(200, 50))
    >>> x[10:20, 5:10] += 5
    >>> (found,) = tenfold.cocluster(x).coclusters
    >>> found.kind, found.indices[1].tolist()
    ('constant', [5, 6, 7, 8, 9])
    """
    return fit(Coclustering, x, {"detector": detector, "max_coclusters": max_coclusters}, options)


def select_features(
    x: TensorLike,
    classes: Any,
    keep: float | None = None,
    mode: int | None = None,
    **options: Unpack[Options],
) -> Array:
    """The ascending indices of the features that cocluster with a class. NaN is a missing value.

    Parameters
    ----------
    classes
        A number or a name for each sample.
    keep
        The share of the features to keep, above 0 and at most 1. The default is 0.2.
    mode
        The axis that counts the samples, by default 0. The others are the features, numbered in
        C order: for a stack of images, ``x.reshape(len(x), -1)[:, indices]`` is what is kept.
    **options
        See `Options`.
    """
    names = np.asarray(classes)
    if names.ndim != 1:
        raise ValueError(f"classes must list one class for each sample, not be {names.shape}")
    settings = {"classes": [str(name) for name in names.tolist()], "keep": keep, "mode": mode}
    return fit(FeatureSelection, x, settings, options).indices
