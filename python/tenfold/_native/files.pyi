import pathlib
from collections.abc import Sequence

from .._arguments import Path
from . import Model, Tensor

def write_tensor(x: Tensor, path: Path, inputs: Sequence[Path]) -> None: ...
def export(model: Model, path: Path, factor: str | None) -> list[pathlib.Path]: ...
