"""PCA, NMF and FastICA as scikit-learn estimators. They need ``pip install tenfold[sklearn]``.

Rows are samples. The fitted Tenfold model is each estimator's ``model_``.
"""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from ._arguments import Array, Options
from ._components import ica, pca
from ._decompositions import nmf

__all__ = ["NMF", "PCA", "FastICA"]

_FLOATS = [np.float64, np.float32]


class _Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    model_: Any
    device: str | None
    random_state: Any
    _least_samples = 2

    def _fit(self, x: Array, options: Options) -> None:
        """Sets ``model_``, ``components_`` and the estimator's own attributes."""
        raise NotImplementedError

    def _checked(self, x: Any, **how: Any) -> Array:
        checked: Array = validate_data(self, x, dtype=_FLOATS, **how)
        return checked

    def fit(self, X: Any, y: Any = None) -> Any:
        """Fits the model to the rows of `X`, and returns this estimator."""
        seed = self.random_state
        if seed is not None and not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31)
        x = self._checked(X, ensure_min_samples=self._least_samples)
        self._fit(x, {"device": self.device, "seed": seed})
        self.n_components_ = self._n_features_out = len(self.components_)
        self.n_iter_ = self.model_.iterations
        return self

    def transform(self, X: Any) -> Any:
        """The components' share in each row of `X`."""
        check_is_fitted(self)
        x = self._checked(X, reset=False)
        return self.model_.transform(x, 0, device=self.device).astype(x.dtype, copy=False)

    def inverse_transform(self, X: Any) -> Any:
        """The rows that the features `X` stand for."""
        check_is_fitted(self)
        return self._restore(check_array(X, dtype=_FLOATS))

    def _restore(self, features: Array) -> Any:
        return self.model_.inverse_transform(features, device=self.device)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class PCA(_Estimator):
    """Principal component analysis. See `tenfold.pca`.

    `n_components` is a count, a share of the variance, ``"mle"`` or ``"auto"`` for Minka's
    evidence, or ``"bayes"``.
    """

    def __init__(
        self,
        n_components: float | str | None = None,
        *,
        whiten: bool = False,
        sparsity: float | None = None,
        device: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.sparsity = sparsity
        self.device = device
        self.random_state = random_state

    def _fit(self, x: Array, options: Options) -> None:
        wanted = "auto" if self.n_components == "mle" else self.n_components
        model = self.model_ = pca(x, wanted, 1, self.whiten, self.sparsity, **options)
        self.mean_, self.components_, self.n_samples_ = model.mean, model.components, len(x)
        self.explained_variance_ = model.explained_variance
        self.explained_variance_ratio_ = model.explained_variance_ratio
        self.singular_values_ = np.sqrt(model.explained_variance * (len(x) - 1))
        share, spare = model.explained_variance_ratio.sum(), min(x.shape) - len(model.components)
        total = model.explained_variance.sum() / share if share else x.var(0, ddof=1).sum()
        self.noise_variance_ = total * max(1 - share, 0) / spare if spare else 0.0


class NMF(_Estimator):
    """Nonnegative matrix factorisation, in which NaN is a missing value. See `tenfold.nmf`.

    `solver` is ``"cd"`` or ``"hals"``, which are the same, or ``"mu"``.
    """

    _least_samples = 1

    def __init__(
        self,
        n_components: int | None = None,
        *,
        init: str | None = None,
        solver: str | None = None,
        beta_loss: str = "frobenius",
        tol: float | None = None,
        max_iter: int | None = None,
        device: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.init = init
        self.solver = solver
        self.beta_loss = beta_loss
        self.tol = tol
        self.max_iter = max_iter
        self.device = device
        self.random_state = random_state

    def _checked(self, x: Any, **how: Any) -> Array:
        checked = super()._checked(x, ensure_all_finite="allow-nan", **how)
        check_non_negative(np.fmin.reduce(checked, axis=0), "NMF")
        return checked

    def _fit(self, x: Array, options: Options) -> None:
        names = {"kullback-leibler": "kl", "itakura-saito": "is", "cd": "hals"}
        names |= dict.fromkeys(["nndsvda", "nndsvdar"], "nndsvd")
        given = self.beta_loss, self.solver, self.init
        loss, solver, init = (name and names.get(name, name) for name in given)
        rank = x.shape[1] if self.n_components is None else self.n_components
        self.model_ = nmf(
            x, rank, 0, loss, solver, init, max_iter=self.max_iter, tol=self.tol, **options
        )
        self.components_ = self.model_.h
        norm = np.sqrt(np.nansum(np.square(x), dtype=np.float64))
        self.reconstruction_err_ = self.model_.relative_error * norm

    def _restore(self, features: Array) -> Any:
        return features @ self.components_.astype(features.dtype)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.allow_nan = True
        return tags


class FastICA(_Estimator):
    """FastICA, with sources of unit variance. See `tenfold.ica`.

    `fun` is ``"logcosh"``, ``"exp"`` or ``"cube"``. There are never more components than the
    data's numerical rank.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        fun: str = "logcosh",
        tol: float | None = None,
        max_iter: int | None = None,
        device: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.fun = fun
        self.tol = tol
        self.max_iter = max_iter
        self.device = device
        self.random_state = random_state

    def _fit(self, x: Array, options: Options) -> None:
        contrast = {"exp": "gaussian", "cube": "kurtosis"}.get(self.fun, self.fun)
        is_wide = len(x) <= x.shape[1]
        count = len(x) - 1 if is_wide and self.n_components is None else self.n_components
        model = self.model_ = ica(
            x,
            count,
            "fastica",
            1,
            contrast=contrast,
            max_iter=self.max_iter,
            tol=self.tol,
            **options,
        )
        self.mean_, self.components_, self.mixing_ = model.mean, model.unmixing, model.mixing
