"""Renders a script into a folder, and on a rerun only the lines that changed."""

import dataclasses
import hashlib
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..configuration_emosphere import SAMPLING_RATE
from ..generation_loudness import PEAK_CEILING
from ..generation_noise import LARGEST_SEED
from ..modeling_emosphere import EmoSphereModel
from ..processing_audio import read_audio
from ..saving_files import PathLike, write_json
from ..tracking_progress import Track, untracked
from .clips import Clip, read_own_json
from .controls import Options
from .encoding import BLOCK, check_encoding
from .instructions import parse_instruction
from .lexicon import resolve_lexicon
from .planning import Planner
from .script import MANIFEST, TRACK, Line, ScriptError, read_script
from .speech import Timings
from .synthesizer import Synthesizer
from .units import Plan

MANIFEST_FORMAT, MANIFEST_FORMAT_VERSION = "emosphere-manifest", 1
# Raise it when a change to this package makes the same plan sound different.
RENDERING_VERSION = 1


@dataclass(frozen=True)
class Report:
    """Ids. The files of a line that has left the script stay in the folder."""

    rendered: list[str]
    unchanged: list[str]
    left_over: list[str]
    note_columns: list[str]


def render_script(
    synthesizer: Synthesizer,
    script: PathLike,
    folder: PathLike,
    format: str = "wav",
    sampling_rate: int | None = None,
    check_only: bool = False,
    progress: Track = untracked,
    **defaults: Any,
) -> Report:
    """Checks every row and every file to be written before it starts. `defaults` are options that a row overrides."""
    format, folder = check_encoding(format, sampling_rate), Path(folder)
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file; name a folder.")
    lines, plans = _plan_script(synthesizer, Path(script), defaults, progress)
    is_dub = lines[0].start is not None
    if is_dub and format == "pcm":
        raise ValueError("A dub is mixed from its clips, and raw PCM cannot be read back. Choose another format.")
    manifest_path = folder / f"{MANIFEST}.json"
    earlier = read_own_json(manifest_path, MANIFEST_FORMAT, MANIFEST_FORMAT_VERSION) or {}
    model = _model_fingerprint(synthesizer.model)
    clips = [
        Clip(folder, line.id, format, sampling_rate, _fingerprint(model, format, sampling_rate, *_describe(plan)))
        for line, plan in zip(lines, plans, strict=True)
    ]
    placed = [(line.start or 0.0, clip) for line, clip in zip(lines, clips, strict=True)]
    # A clip that was edited by hand belongs in the dub, so the dub is never current.
    track = Clip(folder, TRACK, format, sampling_rate, None) if is_dub else None

    pending = [index for index, clip in enumerate(clips) if not clip.is_current]
    report = Report(
        [lines[index].id for index in pending],
        [line.id for line, clip in zip(lines, clips, strict=True) if clip.is_current],
        sorted({entry["id"] for entry in earlier.get("lines", ())} - {line.id for line in lines}),
        sorted({name for line in lines for name in line.notes}),
    )
    if check_only:
        return report
    speeches = synthesizer.speak([plans[index] for index in pending])
    for index, speech in zip(progress(pending, "Rendering lines") if pending else (), speeches, strict=True):
        clips[index].write([speech.audio], speech.to_dict())
    if track:
        end = max(start + clip.summary["duration"] for start, clip in placed)
        track.write(_mix(placed), Timings("", 0, 0.0, end, [], []).to_dict())
    manifest = {"format": MANIFEST_FORMAT, "format_version": MANIFEST_FORMAT_VERSION, "model": model}
    entries = [_entry(line, clip) for line, clip in zip(lines, clips, strict=True)]
    write_json(manifest_path, manifest | {"script": Path(script).name, "lines": entries})
    return report


def _plan_script(
    synthesizer: Synthesizer, script: Path, defaults: dict[str, Any], progress: Track
) -> tuple[list[Line], list[Plan]]:
    lines, problems = read_script(script)
    defaults = defaults | {"lexicon": resolve_lexicon(defaults.get("lexicon"))}
    # A wrong default is one error, not one on every row.
    Planner(synthesizer.processor, synthesizer.model, "", Options(**defaults))
    plans = []
    for line in progress(lines, "Checking lines"):
        try:
            plans.append(synthesizer.plan(line.text, **_options(synthesizer, line, defaults, script.parent)))
        except (ValueError, OSError) as error:
            problems.append((line.number, str(error)))
    if problems:
        raise ScriptError(script, problems)
    return lines, plans


def _options(synthesizer: Synthesizer, line: Line, defaults: dict[str, Any], beside: Path) -> dict[str, Any]:
    own = dict(line.options)
    if "instruction" in own:
        own["instruction"] = parse_instruction(own["instruction"])
    base = parse_instruction(given) if isinstance(given := defaults.get("instruction"), str) else given
    # A row that names an emotion replaces the default one whole.
    if "emotion" in own or ("instruction" in own and own["instruction"].emotion):
        feeling = ("emotion", "emotion_intensity", "emotion_style", "emotion_audio", "emotion_transcript")
        own = dict.fromkeys(feeling) | own
        base = base and dataclasses.replace(base, emotion=None, intensity=None)
    if base:
        own["instruction"] = base.then(own.get("instruction", base))
    if voice := own.get("voice"):
        names = [*synthesizer.processor.voices, *map(str.lower, defaults.get("voices", ()))]
        is_file = str(voice).lower() not in names and (beside / str(voice)).is_file()
        own |= {"voice": beside / str(voice) if is_file else voice, "reference_audio": None}
    # From the id, so that a take stays the same when rows move.
    seed = ((defaults.get("seed") or 0) + zlib.crc32(line.id.encode())) % (LARGEST_SEED + 1)
    return defaults | {"seed": seed} | own


def _fingerprint(*parts: Any) -> str:
    digest = hashlib.sha256()
    for part in parts:
        array = part.detach().cpu().float().numpy() if isinstance(part, torch.Tensor) else part
        digest.update(array.tobytes() if isinstance(array, np.ndarray) else ascii(part).encode())
    return digest.hexdigest()[:32]


def _model_fingerprint(model: EmoSphereModel) -> str:
    vocoder = (model.config.vocoder, model.config.vocoder_source, model.config.vocoder_revision)
    return _fingerprint(RENDERING_VERSION, vocoder, model.generation_config.to_dict(), *model.state_dict().values())


def _describe(plan: Plan) -> Iterator[Any]:
    """All that a line's files depend on. A new lexicon entry or voice file so redoes just the lines that use it."""
    yield plan.text, plan.seed
    for unit in plan.units:
        delivery = unit.delivery
        controls = dataclasses.replace(delivery.controls, voice=Path(delivery.controls.voice).name)
        yield unit.phrase, controls, unit.sampler, unit.seed, unit.lead, unit.tail
        # Rounded, because an encoder's last digits vary with the machine.
        yield from (delivery.speaker_embedding.bfloat16(), delivery.emotion_embedding.bfloat16())
        if delivery.voice_adapter is not None:
            yield delivery.voice_adapter
        yield from (unit.durations, unit.recording)


def _entry(line: Line, clip: Clip) -> dict[str, Any]:
    entry = {"id": line.id, "text": line.text, "audio": clip.audio.name, "timings": clip.timings.name}
    return entry | ({} if line.start is None else {"start": line.start}) | clip.summary | {"notes": line.notes}


def _mix(placed: Sequence[tuple[float, Clip]]) -> Iterator[np.ndarray]:
    """The clips at their times, as one track. Only the part that a later clip may overlap is held."""
    position, held = 0, np.zeros(0, np.float32)
    for start, clip in sorted(placed, key=lambda each: each[0]):
        while (size := min(round(start * SAMPLING_RATE) - position, BLOCK)) > 0:
            yield np.pad(held[:size], (0, max(size - len(held), 0))).clip(-PEAK_CEILING, PEAK_CEILING)
            position, held = position + size, held[size:]
        audio = read_audio(clip.audio)
        held = np.pad(held, (0, max(len(audio) - len(held), 0)))
        held[: len(audio)] += audio
    yield held.clip(-PEAK_CEILING, PEAK_CEILING)
