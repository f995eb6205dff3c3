"""PCA, ICA and MWCA."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import Array, Modes, Options, Path, axes
from ._decompositions import Tucker
from ._eeg import as_input
from ._model import Model, Record, fit, wrap
from ._tensor import Tensor, TensorLike, result

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

__all__ = ["ICA", "MWCA", "PCA", "RunningPCA", "ica", "mwca", "pca"]


class PCA(Model, method="pca"):
    """Samples as ``mean + scores @ components``.

    `transform` gives the scores, in the layout of its input with the components in place of the
    variables.
    """

    mean: Array
    """The mean of each variable."""
    components: Array
    """A unit row for each component, with its largest entry positive."""
    explained_variance: Array
    """The variance that each component adds to those before it, greatest first."""
    explained_variance_ratio: Array
    """The same, as a share of the total variance."""
    score_variance: Array
    """The variance of each component's scores. Only correlated sparse ones exceed the above."""
    maps: Array | None = None
    """Where the samples are the voxels of a scan: the scores, with a row for each component."""


class ICA(Model, method="ica"):
    """Samples as ``mean + mixing @ sources``, where ``sources = unmixing @ (x - mean)``."""

    mean: Array
    """The mean of each variable."""
    unmixing: Array
    """A row for each source, whitening included. The sources have unit variance."""
    mixing: Array
    """A column for each source, longest first, each with its largest entry positive."""
    explained_variance_ratio: Array
    """The share of the total variance that each source would have alone."""
    maps: Array | None = None
    """Where the samples are the voxels of a scan: the sources, with a row for each component."""

    def sources(self, x: TensorLike, **options: Unpack[Options]) -> Any:
        """The sources of `x`, in its layout, with the components in place of the variables."""
        return self.transform(x, **options)

    def remove(self, x: TensorLike, which: int | Iterable[int], **options: Unpack[Options]) -> Any:
        """`x` less what the components `which` add to it.

        A recording first goes through the model's EEG steps. To clean one with another band or
        with none, give the result of `prepare_eeg`.
        """
        chosen = list(map(operator.index, which if isinstance(which, Iterable) else [which]))
        if min(chosen, default=0) < 0:
            raise ValueError(f"there is no component {min(chosen)}: they count from 0")
        if isinstance(x, Tensor) and x._eeg:
            bands = [{"band": steps.get("band")} for steps in self.settings.get("eeg", ())]
            _native.check_eeg(self._handle, [*x._eeg, *bands])
            tensor = x._handle
        else:
            tensor = self._new_data(x, options)
        return result(_native.remove_components(self._handle, tensor, chosen, options), x)


class MWCA(Tucker, method="mwca"):
    """A Tucker model with its own kind of component in each mode. It unpacks to ``core, factors``.

    The factor of a mode that was left whole is the identity.
    """


class RunningPCA(Model, method="running_pca"):
    """The PCA of a set of samples that grows and shrinks.

    Each change costs time in proportion to its own samples alone, and the state is a `d` x `d`
    matrix however many there are. `save` and `tenfold.load` keep it for later.

    Parameters
    ----------
    d
        The number of variables.
    """

    samples: int
    """The number of samples in the set."""
    mean: Array
    """The mean of each variable."""
    scatter: Array
    """The covariance, times ``samples - 1``."""

    def __new__(cls, d: int | _native.Model, _record: Record | None = None) -> Self:
        if not isinstance(d, _native.Model):
            if operator.index(d) < 1:
                raise ValueError(f"a running PCA needs at least 1 variable, not {d}")
            d = _native.running_new(d)
        return super().__new__(cls, d, _record or Record(*d.record()))

    def add(self, rows: TensorLike, mode: Modes | None = None, **options: Unpack[Options]) -> Self:
        """Adds samples, whose variables lie along `mode` as in `pca`. A vector is one sample."""
        return self._change(rows, mode, True, options)

    def remove(
        self, rows: TensorLike, mode: Modes | None = None, **options: Unpack[Options]
    ) -> Self:
        """Removes samples that were added. After an error the set is as it was."""
        return self._change(rows, mode, False, options)

    def merge(self, other: RunningPCA) -> Self:
        """Adds all the samples of `other`."""
        return self._become(_native.running_merge(self._handle, other._handle))

    def fit(self, components: float | str | None = None, whiten: bool = False) -> PCA:
        """The PCA of the samples as they stand. The arguments are those of `pca`."""
        wanted = "all" if components is None else components
        model: PCA = wrap(_native.running_fit(self._handle, wanted, whiten))
        return model

    def _change(self, rows: TensorLike, mode: Modes | None, adds: bool, options: Options) -> Self:
        if self.samples:
            x, eeg = self._new_data(rows, options), []
        else:
            first = as_input(rows, options)
            x, eeg = first._handle, list(first._eeg)
        mode = None if mode is None else axes(mode, len(x.shape))
        return self._become(_native.running_change(self._handle, x, mode, adds, eeg, options))

    def _become(self, native: _native.Model) -> Self:
        vars(self).update(vars(RunningPCA(native)))
        return self


def pca(
    x: TensorLike,
    components: float | str | None = None,
    mode: Modes | None = None,
    whiten: bool = False,
    sparsity: float | None = None,
    *,
    max_iter: int | None = None,
    tol: float | None = None,
    **options: Unpack[Options],
) -> PCA:
    """The principal components of `x`.

    Parameters
    ----------
    components
        How many to keep: a count, the share of the variance to explain such as 0.95, ``"auto"``
        for Minka's evidence or ``"bayes"`` for Bayesian PCA. The default is all.
    mode
        The axis, or group of axes, of the variables; the others hold the samples. The default is
        the channel axis where the input names one, and otherwise the last.
    whiten
        Whether `PCA.transform` gives scores of unit variance.
    sparsity
        For sparse PCA: a loading below this share of its component's largest is zero.
    max_iter
        The most passes of power iteration, and the most steps of sparse PCA.
    tol
        Stop once no variance's relative error is estimated above this, or no sparse component
        moves by more.
    **options
        See `Options`.
    """
    settings = {"components": components, "mode": mode, "whiten": whiten, "sparsity": sparsity}
    return fit(PCA, x, {**settings, "max_iter": max_iter, "tol": tol}, options)


def ica(
    x: TensorLike,
    components: int | None = None,
    method: str | None = None,
    mode: Modes | None = None,
    *,
    extended: bool | None = None,
    contrast: str | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    init: ICA | Path | Array | None = None,
    **options: Unpack[Options],
) -> ICA:
    """The independent components of `x`.

    Parameters
    ----------
    components
        The most to find, within the leading principal subspace. The default is the numerical rank.
    method
        ``"infomax"`` (the default) or ``"fastica"``.
    mode
        The axis, or group of axes, of the variables; the others hold the samples. The default is
        the channel axis where the input names one, and otherwise the first.
    extended
        Whether Infomax finds flat sources as well as peaked ones, as it does by default. If not,
        it assumes the logistic density.
    contrast
        For FastICA: ``"logcosh"`` (the default), ``"gaussian"`` or ``"kurtosis"``.
    max_iter
        The most iterations.
    tol
        Infomax stops once no entry of its relative gradient is above this, and FastICA once no
        component turns by a ``1 - cos`` above this.
    init
        A model, its file or an unmixing matrix, to go on from.
    **options
        See `Options`.
    """
    settings: dict[str, Any] = {"components": components, "method": method, "mode": mode}
    settings |= {"extended": extended, "contrast": contrast, "max_iter": max_iter, "tol": tol}
    start: Any = {"unmixing": init} if hasattr(init, "__array__") else init
    return fit(ICA, x, settings, options, start)


def mwca(
    x: TensorLike,
    ranks: int | Sequence[int | None],
    methods: str | Sequence[str | None],
    *,
    sparsity: float | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    init: Tucker | Path | None = None,
    **options: Unpack[Options],
) -> MWCA:
    """The multiway component analysis of `x`, in which NaN is a missing value.

    Parameters
    ----------
    ranks
        The number of components in each mode. That of a mode which is left whole is not used.
    methods
        For each mode: ``"pca"``, ``"nmf"``, ``"sparse"``, ``"ica"`` (the mode's indices are the
        samples), ``"ica-fibres"`` (the fibres along it are), or None to leave it whole.
    sparsity
        In nmf and sparse modes, an entry below this share of its component's largest is zero.
        The default is 0 for nmf and 0.05 for sparse.
    max_iter, tol, init
        As in `tucker`, for the compression that comes first.
    **options
        See `Options`.
    """
    settings = {
        "ranks": list(ranks) if isinstance(ranks, Iterable) else [ranks],
        "methods": [methods] if isinstance(methods, str) else list(methods),
    }
    tuning = {"sparsity": sparsity, "max_iter": max_iter, "tol": tol}
    return fit(MWCA, x, {**settings, **tuning}, options, init)
