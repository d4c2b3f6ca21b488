"""The systems that a study can test: our checkpoints, and a folder of anyone's clips."""

import copy
import functools
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch

from ..processing_audio import describe_audio, read_audio
from ..processing_sphere import NEUTRAL
from ..saving_files import PathLike
from ..synthesis.synthesizer import Synthesizer
from ..synthesis.timings import Word
from ..synthesis.units import Plan
from .checkpoint import Checkpoint
from .esd_corpus import AudioFolder, refuse
from .fingerprints import DIGITS, fingerprint
from .lines import Line
from .study import Options

UNCONDITIONED_ELSEWHERE = (
    "The control block leaves out each line's emotion setting. An emotion in a text or an instruction stays."
)


@dataclass(frozen=True, eq=False)
class Spoken:
    waveform: np.ndarray
    words: Sequence[Word] = ()  # only from a system that times them


class Subject(Protocol):
    def prepare(self, lines: Sequence[Line]) -> dict[str, Any]:
        """Refuses what it cannot speak before any work is done, and describes the system for the run's settings."""

    def speak(self, lines: Sequence[Line]) -> list[Spoken]: ...


def check_lines(lines: Sequence[Line], check: Callable[[Line], object]) -> None:
    for line in lines:
        try:
            check(line)
        except (ValueError, OSError, TypeError) as error:
            raise ValueError(f"Line {line.describe()}: {error}") from None


class Checkpoints:
    """Speaks through `Synthesizer`, as users do. A line may name a `model` of its own."""

    def __init__(self, options: Options, device: torch.device) -> None:
        self.source: Any = options.model
        self._load = functools.cache(lambda source: Checkpoint(source, device))
        self._synthesizer = functools.cache(self._build)
        solver = None if options.solver == "default" else options.solver
        self._sampler = {"solver": solver, "num_steps": options.steps}

    def _build(self, source: Any, conditioned: bool) -> Synthesizer:
        checkpoint = self._load(source)
        processor = checkpoint.processor
        if not conditioned:
            # Here, and not in the options, so that an emotion in an instruction or in markup is turned off too.
            processor = copy.copy(processor)
            processor.resolve_emotion = lambda voice, *_: checkpoint.processor.resolve_emotion(voice, NEUTRAL)  # type: ignore[method-assign,assignment,misc]
        return Synthesizer(processor, checkpoint.model)

    def _source(self, line: Line) -> Any:
        return line.options.get("model", self.source)

    def _speaker(self, line: Line) -> Synthesizer:
        return self._synthesizer(self._source(line), line.conditioned)

    def _plan(self, line: Line) -> Plan:
        options = {name: value for name, value in line.options.items() if name != "model"}
        return self._speaker(line).plan(line.text, **self._sampler | options)

    def voices(self) -> list[str]:
        return list(self._load(self.source).processor.voices)

    def prepare(self, lines: Sequence[Line]) -> dict[str, Any]:
        adapters: set[str] = set()

        def check(line: Line) -> None:
            used = {id(one): one for unit in self._plan(line).units if (one := unit.delivery.voice_adapter) is not None}
            adapters.update(hashlib.sha256(one.numpy().tobytes()).hexdigest()[:DIGITS] for one in used.values())

        check_lines(lines, check)
        models = [self._load(source) for source in dict.fromkeys(map(self._source, lines))]
        return {
            "checkpoints": [
                {"fingerprint": model.describe()["fingerprint"], "sampler": model.model.generation_config.to_dict()}
                for model in models
            ],
            **self._sampler,
            # A voice that is fitted again keeps its file's name, and must not be mixed into a run of the old one.
            **({"fitted_voices": sorted(adapters)} if adapters else {}),
        }

    def speak(self, lines: Sequence[Line]) -> list[Spoken]:
        done = {}
        for speaker in dict.fromkeys(map(self._speaker, lines)):
            own = [line for line in lines if self._speaker(line) is speaker]
            for line, speech in zip(own, speaker.speak([self._plan(line) for line in own]), strict=True):
                done[line.key] = Spoken(speech.audio, speech.words)
        return [done[line.key] for line in lines]


class ClipFolder:
    """Clips that another system made from the list of lines, each named after its line's id."""

    def __init__(self, folder: PathLike) -> None:
        self.clips = AudioFolder(folder)

    def prepare(self, lines: Sequence[Line]) -> dict[str, Any]:
        refuse(self.clips.problems([line.key for line in lines], read_clip))
        return {"audio": fingerprint([self.clips[line.key] for line in lines])}

    def speak(self, lines: Sequence[Line]) -> list[Spoken]:
        return [Spoken(read_clip(self.clips[line.key])) for line in lines]


def read_clip(audio: PathLike | bytes) -> np.ndarray:
    """Another system's clip may be silent, which is a result. It may not be empty."""
    if not len(samples := read_audio(audio)):
        raise ValueError(f"{describe_audio(audio)} is empty.")
    return samples
