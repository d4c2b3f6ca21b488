"""What a caller asks for, what a direction changes, and the numbers that the two resolve to."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from torch import Tensor

from ..checking_values import check_number
from ..generation_loudness import DEFAULT_LOUDNESS, LOUDNESS_RANGE
from ..modeling_adapter import check_fitted_to
from ..modeling_checks import check_adapter
from ..modeling_emosphere import SPEED_RANGE, EmoSphereModel
from ..processing_audio import Audio
from ..processing_emosphere import EmoSphereProcessor, EmotionSource, VoiceLike
from ..processing_emotion import is_resolved
from ..processing_sphere import Emotion, EmotionStyle, Intensity, parse_emotion
from ..saving_files import PathLike
from .instructions import Direction, parse_instruction

PITCH_RANGE = (-12.0, 12.0)


class Age(NamedTuple):
    semitones: float
    formants: float
    pace: float


AGES = {
    "child": Age(6.0, 1.2, 0.95),
    "teenage": Age(2.5, 1.08, 1.06),
    "adult": Age(0.0, 1.0, 1.0),
    "elderly": Age(-1.5, 0.96, 0.84),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Options:
    """The keyword arguments of `Synthesizer.say`, `stream` and `plan`. docs/directing.md gives their ranges."""

    voice: VoiceLike | None = None
    reference_audio: Audio | None = None
    emotion: Emotion | None = None
    emotion_intensity: Intensity | None = None
    emotion_style: EmotionStyle | None = None
    emotion_audio: EmotionSource | None = None
    emotion_transcript: str | None = None  # for a checkpoint with no emotion encoder; by default Whisper's
    instruction: str | Direction | None = None
    speed: float = 1.0
    pitch: float = 0.0  # semitones
    loudness: float = DEFAULT_LOUDNESS  # LUFS
    volume: float = 0.0  # dB from `loudness`
    age: str = "adult"
    duration: float | None = None  # seconds, for the whole text
    pad: bool = False  # Fill `duration` with silence rather than with very slow speech.
    seed: int | None = None
    markup: bool = True
    lexicon: Mapping[str, str] | PathLike | None = None
    # A text can name only these and the presets, never a file.
    voices: Mapping[str, VoiceLike] = field(default_factory=dict)
    bursts: Mapping[str, Audio] = field(default_factory=dict)
    solver: str | None = None
    num_steps: int | None = None
    temperature: float | None = None
    guidance_scale: float | None = None


@dataclass(frozen=True)
class Controls:
    """How a phrase is spoken, once arguments, instruction and markup are resolved. The age is in the numbers."""

    voice: str
    emotion: dict[str, float]
    intensity: float
    style: tuple[float, float]
    speed: float
    pitch: float
    formants: float
    loudness: float
    age: str


@dataclass(frozen=True, eq=False)
class Delivery:
    controls: Controls
    speaker_embedding: Tensor
    emotion_embedding: Tensor
    voice_adapter: Tensor | None

    def at_speed(self, speed: float) -> Self:
        return dataclasses.replace(self, controls=dataclasses.replace(self.controls, speed=speed))


class Director:
    """Resolves one call's options, and each direction in its text."""

    def __init__(self, processor: EmoSphereProcessor, model: EmoSphereModel, options: Options) -> None:
        self.processor, self.model, self.options = processor, model, options
        check_number("speed", options.speed, *SPEED_RANGE)
        check_number("pitch", options.pitch, *PITCH_RANGE, "semitones")
        check_number("loudness", options.loudness, *LOUDNESS_RANGE, "LUFS (volume takes a change in dB)")
        lowest, highest = (limit - options.loudness for limit in LOUDNESS_RANGE)
        check_number("volume", options.volume, lowest, highest, "dB")
        self.voices = {name.strip().lower(): voice for name, voice in options.voices.items()}
        self.instruction = self._read_instruction()
        self.emotion_audio = self._hear_emotion()
        self._deliveries: dict[Direction, Delivery] = {}
        self.delivery(Direction())

    def _read_instruction(self) -> Direction:
        options, given = self.options, self.options.instruction
        direction = given if isinstance(given, Direction) else parse_instruction("" if given is None else given)
        if direction.emotion is None:
            return direction
        named = dict(direction.emotion).keys()
        if options.emotion is not None and parse_emotion(options.emotion, self.processor.emotions).keys() != named:
            raise ValueError(f"emotion is {options.emotion!r}, but the instruction asks for {' and '.join(named)}.")
        return direction if options.emotion_intensity is None else dataclasses.replace(direction, intensity=None)

    def _hear_emotion(self) -> EmotionSource | None:
        """Inverts the model where the processor has no encoder to read `emotion_audio` with."""
        audio: Any = self.options.emotion_audio
        transcript, named = self.options.emotion_transcript, self.instruction.emotion
        if audio is None or is_resolved(audio) or self.processor.encoders.hears_emotion:
            if transcript is not None:
                raise ValueError("emotion_transcript goes with emotion_audio, on a checkpoint with no emotion encoder.")
            return audio
        from ..training.fitting import hear_emotion

        emotion = dict(named) if named else self.options.emotion
        return hear_emotion(self.processor, self.model, audio, transcript, emotion=emotion)

    def delivery(self, direction: Direction) -> Delivery:
        if direction not in self._deliveries:
            self._deliveries[direction] = self._resolve(direction)
        return self._deliveries[direction]

    def _resolve(self, marked: Direction) -> Delivery:
        options, direction = self.options, self.instruction.then(marked)
        name, speaker = self._voice(direction.voice)
        emotion = self.processor.resolve_emotion(
            speaker,
            dict(direction.emotion) if direction.emotion else options.emotion,
            options.emotion_intensity if direction.intensity is None else direction.intensity,
            # A style and a recording belong to the emotion that they were given with.
            *((None, None) if marked.emotion else (options.emotion_style, self.emotion_audio)),
        )
        age_name = str(direction.age or options.age).strip().lower()
        if age_name not in AGES:
            raise ValueError(f"age must be one of {', '.join(AGES)}, not {options.age!r}.")
        age, combined = AGES[age_name], "With its directions and age, the"
        speed = options.speed * (direction.speed or 1) * age.pace
        pitch = options.pitch + (direction.pitch or 0) + age.semitones
        loudness = options.loudness + options.volume + (direction.volume or 0)
        check_number(f"{combined} speed", speed, SPEED_RANGE[0] * age.formants, SPEED_RANGE[1] * age.formants)
        check_number(f"{combined} pitch", pitch, *PITCH_RANGE, "semitones")
        check_number(f"{combined} loudness", loudness, *LOUDNESS_RANGE, "LUFS")
        intensity, elevation, azimuth = emotion.spherical_vector
        controls = Controls(
            name, emotion.shares, intensity, (elevation, azimuth), speed, pitch, age.formants, loudness, age_name
        )
        if (adapter := getattr(speaker, "adapter", None)) is not None:
            check_adapter(self.model, self.model.config, adapter[None], None, 1)
        return Delivery(controls, speaker.speaker_embedding, emotion.embedding, adapter)

    def _voice(self, named_in_text: str | None) -> tuple[str, Any]:
        voice, recording = self.options.voice, self.options.reference_audio
        if named_in_text is not None:
            voice, recording = named_in_text.strip().lower(), None
            if voice not in (choices := [*self.processor.voices, *self.voices]):
                raise ValueError(f"The text names the voice {named_in_text!r}; the choices are {', '.join(choices)}.")
        chosen = self.voices.get(voice.strip().lower(), voice) if isinstance(voice, str) else voice
        speaker = self.processor.resolve_voice(chosen, recording)
        if fitted_to := getattr(speaker, "fitted_to", None):
            check_fitted_to(self.model, {fitted_to})
        source = next((given for given in (voice, recording) if given is not None), None)
        source = self.processor.settings.default_voice if source is None else source
        return str(source) if isinstance(source, str) or hasattr(source, "__fspath__") else "custom", speaker
