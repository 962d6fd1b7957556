"""Stimulus files that are named after their trials: sounds, words, or finished features."""

import glob
import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from mindflay.analyses.trf.conditioning import Window, at_nearest_frames, conditioned, kernels_for
from mindflay.analyses.trf.options import Preparing
from mindflay.analyses.trf.rates import impulse_channels
from mindflay.compute.arrays import Floats
from mindflay.data.accounts import note
from mindflay.data.channels import Channels
from mindflay.data.names import as_name, match_name
from mindflay.errors import DataError, UsageError, about, listing, unknown
from mindflay.io.inputs.opening import open_study
from mindflay.io.safety import note_input
from mindflay.io.stimuli import sound as sound_files
from mindflay.io.stimuli import words as word_files
from mindflay.options import Reading

_SOUND_FEATURES = ("envelope", "onsets", "spectrogram")
_DEFAULT_BANDS = 8
_PLACEHOLDER = re.compile(r"\{([^{}:]+)(?::([^{}]*))?\}")
_TEMPLATE = re.compile(r"(?:(?P<label>\w+)=)?(?P<path>.*?)(?:#(?P<channel>left|right|[1-9]\d?))?", re.DOTALL)
_SLACK = 0.05
"""Seconds by which an aligner may place a word outside its sound."""
_AFTER_LAST_WORD = 1.0
"""Seconds for which a stimulus is taken to go on, where no sound tells its length."""

_one_file_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Template:
    """One ``--stimulus-file``: ``LABEL=PATH#CHANNEL``, of which the path may hold columns such as ``{event}``."""

    path: str
    label: str = ""
    channel: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = _TEMPLATE.fullmatch(text)
        if parts is None or Path(text).exists():
            return cls(text)
        side = {"left": "1", "right": "2"}.get(parts["channel"], parts["channel"])
        return cls(parts["path"], parts["label"] or "", int(side) - 1 if side else None)

    def absolute(self) -> str:
        """The option's text, with a path that holds in any working folder."""
        label = f"{self.label}=" if self.label else ""
        channel = "" if self.channel is None else f"#{self.channel + 1}"
        return f"{label}{Path(self.path).expanduser().absolute()}{channel}"

    @property
    def columns(self) -> list[str]:
        """The columns that tell one trial's file from another's."""
        return [name for name, _ in _PLACEHOLDER.findall(self.path) if name != "subject"]

    @property
    def is_one_stimulus(self) -> bool:
        """Whether each file is the stimulus of one trial. Other files may hold the trials of a whole session."""
        is_named = self.columns or self.label or self.channel is not None
        return bool(is_named or self.path.lower().endswith(sound_files.SUFFIXES + word_files.SUFFIXES))

    def file_for(self, row: Mapping[str, Any]) -> Path | None:
        """The path with a trial's values filled in, or None if one of them is empty."""
        values = {}
        for name, _ in _PLACEHOLDER.findall(self.path):
            column = match_name(name, row)
            if column is None:
                raise DataError(f"{self.path}: {unknown('column', name, row)}")
            values[name] = as_name(row[column])

        def spelled(found: re.Match[str]) -> str:
            value = values[found[1]]
            width = found[2] or "0"
            if not re.fullmatch(r"\d+d?", width):
                raise UsageError(f"{self.path}: Only a width can follow the colon, as in {{{found[1]}:02}}.")
            return value.zfill(int(width.removesuffix("d")))

        return Path(_PLACEHOLDER.sub(spelled, self.path)).expanduser() if all(values.values()) else None

    def possible_files(self) -> list[Path]:
        pieces = _PLACEHOLDER.sub("\0", str(Path(self.path).expanduser())).split("\0")
        patterns = {joint.join(map(glob.escape, pieces)) for joint in ("*", "*/*")}
        found = (Path(match) for pattern in patterns for match in glob.glob(pattern))  # noqa: PTH207
        return sorted(filter(Path.is_file, found))


@dataclass(frozen=True)
class Track:
    """What one file gives. ``signals`` are (channel, frame) for each field, and last ``duration`` seconds.

    ``names`` are the channels of fields that have several. ``offered`` are the features that could be asked for.
    """

    path: Path
    signals: dict[str, Floats] = field(default_factory=dict)
    impulses: dict[str, word_files.Impulses] = field(default_factory=dict)
    duration: float | None = None
    names: dict[str, list[str]] = field(default_factory=dict)
    offered: tuple[str, ...] = ()


def _feature_name(entry: str) -> str:
    name = entry.partition(":")[0].strip()
    return name.lower() if name.lower() in _SOUND_FEATURES else entry


def _n_bands(features: Sequence[str], most: int) -> int:
    entries = [entry for entry in features if _feature_name(entry) == "spectrogram"]
    if not entries:
        return 0
    count = entries[0].partition(":")[2] or str(_DEFAULT_BANDS)
    if len(entries) > 1 or not count.isdecimal() or not 2 <= int(count) <= most:
        raise UsageError(f"--features takes one spectrogram of 2 to {most} bands, such as spectrogram:16.")
    return int(count)


def _at_rate(signals: Floats, sfreq: float, rate: float, preparing: Preparing, jobs: int | None) -> Floats:
    """Filter a sound's features as the response is. There is silence before and after, and the filters see it."""
    kernels = kernels_for(sfreq, rate, preparing, is_stimulus=True)
    margin = sum(map(len, kernels)) // 2
    padded = np.pad(signals, ((0, 0), (margin, margin)))
    window = Window(margin, int(signals.shape[1] * rate / sfreq + 1e-6))
    return conditioned(padded, [window], sfreq / rate, kernels, jobs=jobs)[0]


def _sound_track(path: Path, channel: int | None, rate: float, preparing: Preparing, jobs: int | None) -> Track:
    from mindflay.preprocessing import sound

    n_bands = _n_bands(preparing.features, sound.most_spectrogram_bands())
    samples, sound_rate = sound_files.read_sound(path, channel)
    wanted = [name for name in map(_feature_name, preparing.features or ["envelope"]) if name in _SOUND_FEATURES]
    signals = {}
    if wanted:
        features = sound.sound_features(samples, sound_rate, n_bands, jobs)
        for name in wanted:
            signals[name] = _at_rate(np.atleast_2d(getattr(features, name)), sound.FRAME_RATE, rate, preparing, jobs)
    bands = [f"spectrogram_{hertz:.0f}Hz" for hertz in sound.spectrogram_frequencies(n_bands)] if n_bands else []
    names = {"spectrogram": bands}
    return Track(path, signals, duration=len(samples) / sound_rate, names=names, offered=_SOUND_FEATURES)


def _asked_among(names: Sequence[str], preparing: Preparing) -> list[str]:
    found = (match_name(entry, names) for entry in preparing.features)
    return list(dict.fromkeys(filter(None, found)))


def _word_track(path: Path, preparing: Preparing) -> Track:
    features = word_files.read_words(path)
    asked = _asked_among(list(features), preparing) or [name for name in features if features[name].is_default]
    return Track(path, impulses={name: features[name] for name in asked}, offered=tuple(features))


def _array_track(path: Path, rate: float, preparing: Preparing, sfreq: float | None, jobs: int | None) -> Track:
    (stored,) = open_study([path], Reading(sfreq=sfreq), shared=True)
    if len(stored) != 1:
        raise DataError(f"{path}: It holds {len(stored)} trials, and is named as the stimulus of one. Split it.")
    own_rate = stored.sfreq or sfreq
    if own_rate is None:
        raise DataError(f"{path}: It stores no sampling rate. Add a variable sfreq, or give --sfreq.")
    trial = stored.trial(0)
    window = Window(0, int(trial.shape[1] * rate / own_rate + 1e-6))
    kernels = kernels_for(own_rate, rate, preparing, is_stimulus=True)
    (frames,) = conditioned(trial, [window], own_rate / rate, kernels, impulses=impulse_channels([trial]), jobs=jobs)
    offered = tuple(dict.fromkeys(stored.channels.types))
    names = {kind: stored.channels.of_type(kind) for kind in _asked_among(offered, preparing) or offered}
    signals = {kind: frames[stored.channels.indices(members)] for kind, members in names.items()}
    return Track(path, signals, duration=trial.shape[1] / own_rate, names=names, offered=offered)


@dataclass(frozen=True)
class Recipe:
    """All that a file's features depend on, beside the file. ``sfreq`` is for a file that stores no rate."""

    rate: float
    preparing: Preparing
    sfreq: float | None = None
    jobs: int | None = field(default=None, compare=False)


@lru_cache(maxsize=4096)
def _track(path: Path, channel: int | None, recipe: Recipe, version: tuple[int, ...]) -> Track:
    """Kept for the next subject. ``version`` only tells a changed file from the one that was read."""
    suffix = path.suffix.lower()
    if suffix in sound_files.SUFFIXES:
        return _sound_track(path, channel, recipe.rate, recipe.preparing, recipe.jobs)
    if channel is not None:
        raise UsageError(f"{path}: Only a sound has channels to choose with #. Leave that out.")
    if suffix in word_files.SUFFIXES:
        return _word_track(path, recipe.preparing)
    return _array_track(path, recipe.rate, recipe.preparing, recipe.sfreq, recipe.jobs)


def read_track(path: Path, template: Template, recipe: Recipe) -> Track:
    note_input(path)
    status = path.stat()
    version = status.st_ino, status.st_size, status.st_mtime_ns
    # Subjects run side by side, and would otherwise each compute the same sound.
    with _one_file_at_a_time:
        return _track(path, template.channel, recipe, version)


def duration_of(tracks: Sequence[Track]) -> float:
    """Seconds for which the files of one trial play together: as long as its shortest sound."""
    durations = [track.duration for track in tracks if track.duration is not None]
    last_words = [each.onsets.max(initial=0) for track in tracks for each in track.impulses.values()]
    return min(durations) if durations else max(last_words, default=0) + _AFTER_LAST_WORD


def _require_inside(onsets: Floats, tracks: Sequence[Track], room: float) -> None:
    """``room`` is how long the recording goes on, which bounds words that come without their sound."""
    sounds = [track for track in tracks if track.duration is not None]
    longest = max(sounds, key=lambda track: track.duration or 0, default=None)
    end = longest.duration or 0 if longest else np.inf
    outside = (onsets < -_SLACK) | (onsets > end + _SLACK)
    if not outside.any() and 10 * np.count_nonzero(onsets < room) >= len(onsets):
        return
    bound = f"{longest.path.name} lasts {end:.4g} s" if longest else f"its trial lasts {room:.4g} s"
    remedy = "If they are milliseconds or samples, give seconds." if onsets.max() > 20 * min(end, room) else ""
    raise DataError(
        f"Its onsets run from {onsets.min():g} to {onsets.max():g} s, but {bound}. "
        + (remedy or "Check that the two belong together, and count the onsets from the start of the sound.")
    )


def _require_features(tracks: Sequence[Track], features: Sequence[str]) -> None:
    offered = [name for track in tracks for name in track.offered]
    for name in map(_feature_name, features):
        if not match_name(name, dict.fromkeys(offered)):
            files = listing((track.path.name for track in tracks), 4)
            raise DataError(f"{files}: {unknown('feature', name, dict.fromkeys(offered))}")


def trial_features(
    tracks: Sequence[Track], templates: Sequence[Template], n_frames: int, recipe: Recipe
) -> tuple[Floats, Channels]:
    """One trial's (channel, frame) features. A channel's type is its field."""
    _require_features(tracks, recipe.preparing.features)
    rows = []
    names = []
    types = []
    for track, template in zip(tracks, templates, strict=True):
        fields = {name: signal[:, :n_frames] for name, signal in track.signals.items()}
        for name, impulses in track.impulses.items():
            with about(track.path):
                _require_inside(impulses.onsets, tracks, n_frames / recipe.rate)
            if np.isnan(impulses.heights).any():
                note(f"Words without a value of {name} count as 0 there.")
            frames = np.maximum(impulses.onsets, 0) * recipe.rate
            fields[name] = at_nearest_frames(frames, np.nan_to_num(impulses.heights), n_frames)[None]
        prefix = f"{template.label}_" if template.label else ""
        for name, signal in fields.items():
            if prefix + name in types:
                raise UsageError(
                    f"Two stimulus files give '{name}' for one trial. Name each trial's own file, as in "
                    "'audio/{event}.wav'. If both were heard at once, label them, as in left=FILE and right=FILE."
                )
            rows.append(signal)
            names += [prefix + each for each in track.names.get(name) or [name]]
            types += [prefix + name] * len(signal)
    return np.vstack(rows), Channels.named(names, types)
