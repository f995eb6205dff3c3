"""Tensor decompositions on any GPU or CPU, at any size.

>>> import numpy as np, tenfold
>>> x = np.random.default_rng(0).random((40, 30, 20))
>>> core, factors = tenfold.tucker(x, ranks=(5, 4, 3))
>>> core.shape
(5, 4, 3)

Every function takes the keywords of `Options`.
"""

from . import _algebra, _cocluster, _components, _cp, _eeg, _files
from ._algebra import *
from ._arguments import Options
from ._cocluster import *
from ._components import *
from ._cp import *
from ._decompositions import NMF, SVD, Tucker, nmf, svd, tucker
from ._devices import Device, devices
from ._eeg import *
from ._files import *
from ._model import ConvergenceWarning, Model, Stats, load
from ._native import DeviceError, __version__
from ._prepare import prepare
from ._products import gram, mode_product, multi_mode_product
from ._progress import Progress
from ._tensor import Axis, Tensor, open, to_device

__all__ = [
    "NMF",
    "SVD",
    "Axis",
    "ConvergenceWarning",
    "Device",
    "DeviceError",
    "Model",
    "Options",
    "Progress",
    "Stats",
    "Tensor",
    "Tucker",
    "__version__",
    "devices",
    "gram",
    "load",
    "mode_product",
    "multi_mode_product",
    "nmf",
    "open",
    "prepare",
    "svd",
    "to_device",
    "tucker",
]
__all__ += _algebra.__all__
__all__ += _cocluster.__all__
__all__ += _components.__all__
__all__ += _cp.__all__
__all__ += _eeg.__all__
__all__ += _files.__all__
