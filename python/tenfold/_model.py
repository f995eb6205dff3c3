"""What all fitted models share, and how any of them is fitted."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

from . import _native
from ._arguments import Array, Options, Path, axes, axis, block_of, mode_count
from ._eeg import Prepared, as_input, as_new_data
from ._tensor import Axis, TensorLike, describe_axes, handle, result

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

M = TypeVar("M", bound="Model")

_CLASSES: dict[str, type[Model]] = {}


class ConvergenceWarning(UserWarning):
    """A fit used up its iterations before its stopping rule was met."""


class Stats(dict[str, int]):
    """The work that a job took, as a dict whose keys are attributes too.

    They are ``passes`` over the data, ``bytes_uploaded``, ``dispatches``, ``host_waits``,
    ``device_objects`` and ``peak_bytes``.
    """

    def __getattr__(self, name: str) -> int:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class Record(NamedTuple):
    """A model taken apart, as in its file."""

    fields: dict[str, Any]
    arrays: dict[str, Array]


class Model:
    """A fitted model.

    Each array of its file is an attribute, and numbered ones such as ``factor_0`` also make up a
    list such as ``factors``. They are the model's own memory, so `save` and `reconstruct` see a
    change made to them in place.

    Attributes
    ----------
    method
        The name of the method.
    settings
        The method's settings, defaults included, the seed, and as ``eeg`` any EEG steps.
    relative_error
        ``norm(x - model) / norm(x)`` over the observed entries, where the model approximates x.
    iterations
        The iterations taken.
    converged
        Whether the stopping rule was met.
    history
        What the stopping rule watched, each time that it looked.
    missing
        The number of missing entries.
    notes
        Anything else worth knowing about the fit.
    device, precision
        What the passes ran on, and in which type.
    seconds
        The time taken.
    stats
        The work done.
    """

    method: str
    settings: dict[str, Any]
    relative_error: float | None
    iterations: int
    converged: bool
    history: list[float]
    missing: int
    notes: list[str]
    device: str
    precision: str
    seconds: float
    stats: Stats

    _method: ClassVar[str]
    _parts: ClassVar[Sequence[str]] = ()
    _handle: _native.Model
    _record: Record

    def __init_subclass__(cls, method: str | None = None, parts: Sequence[str] | None = None):
        """Makes this the class of `method`'s models, which are tuples of the attributes `parts`."""
        if parts is not None:
            # TensorLy takes nothing but a real tuple as a start.
            if not issubclass(cls, tuple):
                raise TypeError(f"{cls.__name__} has parts, so it must derive from tuple[...] too")
            cls._parts = parts
        if method is not None:
            cls._method = method
            _CLASSES[method] = cls

    def __new__(cls, native: _native.Model, record: Record) -> Self:
        fields, arrays = record
        stems = [name[:-2] for name in arrays if name.endswith("_0")]
        lists = {f"{stem}s": list(_numbered(arrays, stem)) for stem in stems}
        named = {**fields, **arrays, **lists, "stats": Stats(fields["stats"])}
        parts = [[named[name] for name in cls._parts]] if cls._parts else []
        model = super().__new__(cls, *parts)
        vars(model).update(named, _handle=native, _record=record)
        return model

    # A tuple's own would compare arrays.
    __eq__ = object.__eq__
    __ne__ = object.__ne__
    __hash__ = object.__hash__

    @property
    def axes(self) -> tuple[Axis, ...]:
        """What was known of each axis of the input."""
        fitted_to = self._record.fields["input"]
        return describe_axes(fitted_to["shape"], fitted_to["metadata"])

    def save(self, path: Path) -> None:
        """Writes an .npz file that `load`, the command line and ``numpy.load`` all read."""
        self._handle.save(path)

    def report(self, path: Path | None = None) -> str:
        """The model as one self-contained HTML page, which is also written to `path` if given."""
        return self._handle.report(path)

    def _repr_html_(self) -> str:
        return self._handle.report_fragment()

    def reconstruct(self, block: Any = None, **options: Unpack[Options]) -> Array:
        """The tensor that the model stands for.

        With `block`, an index of integers and slices such as ``numpy.s_[3, :, 10:20]``, only that
        part is computed.
        """
        if block is None:
            return self._handle.reconstruct(None, options).array(copy=False)
        bounds, within = block_of(block, self._record.fields["input"]["shape"])
        part: Array = self._handle.reconstruct(bounds, options).array(copy=False)[within]
        return part

    def transform(self, x: TensorLike, mode: int | None = None, **options: Unpack[Options]) -> Any:
        """The features of new data, which is first prepared as the model's input was.

        `mode` is the axis that counts its samples, where the model leaves a choice.
        """
        tensor = self._new_data(x, options)
        mode = None if mode is None else axis(mode, len(tensor.shape))
        return result(self._handle.transform(tensor, mode, options), x)

    def inverse_transform(self, y: TensorLike, **options: Unpack[Options]) -> Any:
        """The data that the features `y` stand for."""
        return result(self._handle.inverse_transform(handle(y), options), y)

    def _new_data(self, x: TensorLike, options: Options) -> _native.Tensor:
        return as_new_data(self._handle, self.settings.get("eeg", ()), x, options)

    def __repr__(self) -> str:
        return str(self._handle)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_record, tuple(self._record)


def _numbered(arrays: Mapping[str, Array], stem: str) -> Iterator[Array]:
    names = takewhile(arrays.__contains__, (f"{stem}_{index}" for index in count()))
    return (arrays[name] for name in names)


def _handles(arrays: Mapping[str, TensorLike]) -> dict[str, _native.Tensor]:
    return {name: handle(array) for name, array in arrays.items()}


def _from_record(fields: dict[str, Any], arrays: dict[str, Array]) -> Any:
    return wrap(_native.Model(fields, _handles(arrays)))


def wrap(native: _native.Model) -> Any:
    """A native model, in the class of its method."""
    record = Record(*native.record())
    return _CLASSES.get(record.fields["method"], Model)(native, record)


def load(path: Path) -> Any:
    """The `Model` in a file that ``save`` or the command line wrote."""
    return wrap(_native.load(path))


def numbered(stem: str, arrays: Sequence[TensorLike]) -> dict[str, TensorLike]:
    """A list of arrays, under the names that a record gives them."""
    return {f"{stem}_{index}": array for index, array in enumerate(arrays)}


def fit(
    kind: type[M],
    x: TensorLike,
    settings: dict[str, Any],
    options: Options,
    start: Model | Path | Mapping[str, TensorLike] | None = None,
) -> M:
    """Fits a model of class `kind`, on behalf of the public function that calls this.

    A setting of None keeps Rust's default, and ``mode`` may count from the end. `start` is a
    model, a model's file, or arrays named as in that file.
    """
    x = as_input(x, options)
    eeg = list(x._eeg), x.notes if isinstance(x, Prepared) else []
    if settings.get("mode") is not None:
        settings = {**settings, "mode": axes(settings["mode"], mode_count(x.shape, options))}
    try:
        model: M = wrap(_native.fit(kind._method, x._handle, settings, _start(start), eeg, options))
    except KeyboardInterrupt as interrupt:
        best = getattr(interrupt, "model", None)
        vars(interrupt)["model"] = None if best is None else wrap(best)
        raise
    if not model.converged and settings.get("tol") != 0 and settings.get("max_iter") != 0:
        message = (
            f"{model.method} did not converge in {model.iterations} iterations:"
            " raise max_iter or tol"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return model


def _start(
    start: Model | Path | Mapping[str, TensorLike] | None,
) -> tuple[dict[str, Any], dict[str, _native.Tensor]] | None:
    if start is None:
        return None
    if isinstance(start, str | os.PathLike):
        return _start(load(start))
    if isinstance(start, Model):
        return start._record.fields, _handles(start._record.arrays)
    return {}, _handles(start)
