"""MNE's Raw, Epochs and Evoked objects as arrays with labelled axes."""

from __future__ import annotations

import sys
from typing import Any, Protocol, TypeGuard

import numpy as np

from ._arguments import Array

_VOLT = 107  # FIFF's code for the unit

_TYPES = dict.fromkeys(["eeg", "csd", "seeg", "ecog", "dbs"], "eeg") | {"mag": "meg", "grad": "meg"}


class Recording(Protocol):
    """An ``mne.io.Raw``, ``mne.Epochs`` or ``mne.Evoked``."""

    info: Any
    times: Any

    def get_data(self, *args: Any, **kwargs: Any) -> Any: ...


def is_recording(x: object) -> TypeGuard[Recording]:
    mne = sys.modules.get("mne")
    if mne is None or not hasattr(x, "info"):
        return False
    return isinstance(x, mne.io.BaseRaw | mne.BaseEpochs | mne.Evoked)


def picks(recording: Recording) -> list[int]:
    """The channels that are decomposed: as in MNE's own ICA, the data channels not marked bad."""
    info = recording.info
    by_type = sys.modules["mne"].channel_indices_by_type(info, picks="data_or_ica")
    found = sorted(index for indices in by_type.values() for index in indices)
    good = [index for index in found if info["ch_names"][index] not in info["bads"]]
    if not good:
        raise ValueError("the recording has no data channels that are not marked bad")
    return good


def read(recording: Recording) -> tuple[Array, dict[str, Any]]:
    """The values of the picked channels, and their metadata."""
    chosen = picks(recording)
    # Only this attribute gives a preloaded Raw's values without a copy.
    loaded = getattr(recording, "_data", None)
    if loaded is not None and chosen[-1] - chosen[0] + 1 == len(chosen):
        values = loaded[..., chosen[0] : chosen[-1] + 1, :]
    else:
        values = recording.get_data(picks=chosen)
    return values, _metadata(recording, chosen, epoched=values.ndim == 3)


def _metadata(recording: Any, chosen: list[int], epoched: bool) -> dict[str, Any]:
    channels = [recording.info["chs"][index] for index in chosen]
    places = [channel["loc"][:3] for channel in channels]
    positions = [place if np.isfinite(place).all() and place.any() else None for place in places]
    spacing = (float(recording.times[0]), 1 / recording.info["sfreq"])
    axes: list[dict[str, Any]] = [
        {
            "name": "channel",
            "kind": "channel",
            "labels": [channel["ch_name"] for channel in channels],
            "types": [_TYPES.get(kind, "misc") for kind in recording.get_channel_types(chosen)],
            "positions": positions if any(place is not None for place in positions) else [],
        },
        {"name": "time", "kind": "time", "unit": "s", "spacing": spacing},
    ]
    events = []
    if epoched:
        names = {code: name for name, code in recording.event_id.items()}
        labels = [names.get(code, str(code)) for code in recording.events[:, 2]]
        axes.insert(0, {"name": "trial", "kind": "trial", "labels": labels})
    elif hasattr(recording, "first_time"):
        events = [
            {
                "onset": mark["onset"] - recording.first_time,
                "duration": mark["duration"],
                "label": mark["description"],
            }
            for mark in recording.annotations
        ]
    in_volts = all(channel["unit"] == _VOLT for channel in channels)
    return {"axes": axes, "unit": "V" if in_volts else None, "events": events}
