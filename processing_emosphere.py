"""The processor: text, a voice and an emotion become the model's inputs."""

import dataclasses
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import BatchFeature, ProcessorMixin
from transformers.dynamic_module_utils import custom_object_save

from .checking_values import check_number, is_number, one_per_item
from .loading_repository import Repository
from .modeling_precision import DtypeLike, parse_dtype
from .processing_audio import Audio, is_samples_and_rate
from .processing_emotion import EmotionResolver, ResolvedEmotion, is_resolved
from .processing_encoders import Recording, RecordingCache, ReferenceEncoders, StarterEncoders
from .processing_frontend import Transcription, normalize, transcribe
from .processing_phonemes import PAD_ID
from .processing_published_encoders import PublishedEncoders
from .processing_settings import BUNDLED_ENCODERS, PROCESSOR_CONFIG_NAME, ProcessorSettings
from .processing_sphere import Emotion, EmotionStyle, Intensity, is_angle_pair
from .processing_voices import Presets, Voice, read_tensors, stack_adapters, write_tensors
from .saving_files import PathLike, read_json, write_json

PRESETS_NAME = "presets.safetensors"
SPEAKER_ENCODER_NAME = "speaker_encoder.safetensors"

VoiceLike = str | os.PathLike[str] | Voice
EmotionSource = Audio | ResolvedEmotion


class EmoSphereProcessor(ProcessorMixin):
    """Load it with `AutoProcessor.from_pretrained(path, trust_remote_code=True)`."""

    model_input_names = ("input_ids", "attention_mask", "speaker_embedding", "emotion_embedding", "spherical_vector")

    def __init__(self, settings: ProcessorSettings, encoders: ReferenceEncoders, presets: Presets) -> None:
        super().__init__()
        self.settings, self.encoders, self.presets = settings, encoders, presets
        self._resolver = EmotionResolver(settings.spheres, presets.emotions)
        self.set_precision(speaker=settings.dtype)
        if encoders.hears_emotion:
            self.set_precision(emotion=settings.dtype, affect=settings.dtype)

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: PathLike,
        device: str | torch.device = "cpu",
        encoder_sources: Mapping[str, Any] | None = None,
        reading: str | None = None,
        dtype: DtypeLike | None = None,
        **kwargs: Any,
    ) -> Self:
        """`device` and `dtype` are those of the reference encoders, which load on first use.

        `encoder_sources` points any of "speaker", "emotion" and "affect" at a folder.
        """
        repository = Repository.from_arguments(pretrained_model_name_or_path, kwargs)
        stored = ProcessorSettings.from_dict(read_json(repository.file(PROCESSOR_CONFIG_NAME)))
        # A pipeline hands the model's dtype to its processor too.
        own_dtype = dtype not in (None, "auto") and not kwargs.get("_from_pipeline")
        settings = dataclasses.replace(
            stored,
            encoder_sources=stored.encoder_sources | dict(encoder_sources or {}),
            reading=reading or stored.reading,
            dtype=str(dtype) if own_dtype else stored.dtype,
        )
        encoders: ReferenceEncoders
        if settings.encoders == "starter":
            weights, _ = read_tensors(repository.file(SPEAKER_ENCODER_NAME), "a speaker encoder")
            encoders = StarterEncoders(weights, device)
        else:
            sources = {
                name: repository.folder(source) if source == f"{BUNDLED_ENCODERS}/{name}" else source
                for name, source in settings.encoder_sources.items()
            }
            encoders = PublishedEncoders(sources, device=device, **repository.access)
        return cls(settings, encoders, Presets.load(repository.file(PRESETS_NAME)))

    def save_pretrained(self, save_directory: PathLike, max_shard_size: Any = None) -> None:
        """Writes the settings, the presets, the code, and every encoder that did not come from the Hub.

        `push_to_hub` passes `max_shard_size`; no file here is sharded.
        """
        folder = Path(save_directory)
        folder.mkdir(parents=True, exist_ok=True)
        sources: dict[str, Any] = {}
        if isinstance(self.encoders, StarterEncoders):
            write_tensors(folder / SPEAKER_ENCODER_NAME, self.encoders.weights, {"format": "pt"})
        elif isinstance(self.encoders, PublishedEncoders):
            for name, source in self.encoders.sources.items():
                origin, copy = Path(str(source["source"])), f"{BUNDLED_ENCODERS}/{name}"
                if origin.is_absolute() and origin.resolve() != (folder / copy).resolve():
                    shutil.copytree(origin, folder / copy, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
                sources[name] = copy if origin.is_absolute() else source
        self.presets.save(folder / PRESETS_NAME)
        custom_object_save(self, folder)
        write_json(folder / PROCESSOR_CONFIG_NAME, self.to_dict() | {"encoder_sources": sources})

    def to_dict(self) -> dict[str, Any]:
        return self.settings.to_dict()

    def __repr__(self) -> str:
        return f"EmoSphereProcessor(encoders={self.settings.encoders!r}, voices={self.voices})"

    @property
    def voices(self) -> list[str]:
        return list(self.presets.voices)

    @property
    def emotions(self) -> list[str]:
        return list(self.settings.spheres)

    def set_precision(self, **encoders: DtypeLike) -> Self:
        """Makes any of the `speaker`, `emotion` and `affect` encoders compute in a dtype."""
        self.encoders.set_dtype(**{name: parse_dtype(dtype) for name, dtype in encoders.items()})
        self._recordings = RecordingCache(self.encoders)
        return self

    def __call__(
        self,
        text: str | Transcription | Sequence[str | Transcription],
        reference_audio: Audio | Sequence[Audio | None] | None = None,
        voice: VoiceLike | Sequence[VoiceLike | None] | None = None,
        emotion: Emotion | Sequence[Emotion | None] | None = None,
        emotion_intensity: Intensity | Sequence[Intensity | None] | None = None,
        emotion_style: EmotionStyle | Sequence[EmotionStyle | None] | None = None,
        emotion_audio: EmotionSource | Sequence[EmotionSource | None] | None = None,
        reading: str | None = None,
        return_tensors: str = "pt",
        prominence: Sequence[float] | Sequence[Sequence[float] | None] | None = None,
    ) -> BatchFeature:
        """Every argument from `reference_audio` to `emotion_audio` is one value, or a list with one per text.

        Args:
            text: What to say, or a result of `transcribe`.
            reference_audio: A recording of the voice: a path, bytes or (samples, rate).
            voice: In its place, a preset's name, a saved voice file or a `Voice`.
            emotion: A name, or a blend such as {"happy": 0.7, "surprise": 0.3}.
            emotion_intensity: 0 to 1, or weak, medium or strong.
            emotion_style: An octant, I to VIII, or (elevation, azimuth) in radians.
            emotion_audio: A recording to take the emotion from.
            reading: "standard", or "authors" for the text rules of the original, faults included.
            prominence: 0 to 1 for each written word, or such a list per text, for a checkpoint trained with it.
        """
        texts = list(text) if isinstance(text, list | tuple) else [text]
        if not texts:
            raise ValueError("There is nothing to speak: the list of texts is empty.")
        columns = (
            one_per_item("reference_audio", reference_audio, len(texts), is_samples_and_rate),
            one_per_item("voice", voice, len(texts)),
            one_per_item("emotion", emotion, len(texts)),
            one_per_item("emotion_intensity", emotion_intensity, len(texts)),
            one_per_item("emotion_style", emotion_style, len(texts), is_angle_pair),
            one_per_item("emotion_audio", emotion_audio, len(texts), is_samples_and_rate),
        )
        # Any object with ids will do: the package and the remote code each have a Transcription class of their own.
        lines: list[Any] = [line if hasattr(line, "ids") else self.transcribe(line, reading) for line in texts]
        ids = [torch.tensor(line.ids) for line in lines]
        speakers, emotions = [], []
        for recording, chosen_voice, *feeling in zip(*columns, strict=True):
            reference = self.resolve_voice(chosen_voice, recording)
            emotions.append(self.resolve_emotion(reference, *feeling))
            speakers.append(reference)
        input_ids = pad_sequence(ids, batch_first=True, padding_value=PAD_ID)
        values = (
            input_ids,
            (input_ids != PAD_ID).long(),
            torch.stack([speaker.speaker_embedding for speaker in speakers]),
            torch.stack([resolved.embedding for resolved in emotions]),
            torch.tensor([resolved.spherical_vector for resolved in emotions], dtype=torch.float32),
        )
        inputs = dict(zip(self.model_input_names, values, strict=True)) | _fitted_inputs(speakers)
        if prominence is not None:
            inputs["prominence"] = _spread_prominence(prominence, lines)
        return BatchFeature(inputs, tensor_type=return_tensors)

    def normalize(self, text: str, reading: str | None = None) -> str:
        """The words that will be spoken."""
        return normalize(text, reading or self.settings.reading)

    def transcribe(self, text: Any, reading: str | None = None, **pronunciations: Any) -> Transcription:
        """The phones and ids of a text and the place of each written word. Takes `lexicon` and `overrides`."""
        if not isinstance(text, str):
            raise ValueError(f"text must be a string or a list of strings, not a {type(text).__name__}.")
        return transcribe(text, reading or self.settings.reading, **pronunciations)

    def resolve_voice(self, voice: VoiceLike | None = None, reference_audio: Audio | None = None) -> Recording | Voice:
        """Whichever of the two is given, or the default voice."""
        if reference_audio is not None:
            if voice is not None:
                raise ValueError("Give a voice or a reference recording, not both.")
            return self._recordings[reference_audio]
        voice = self.settings.default_voice if voice is None else voice
        if voice is None:
            raise ValueError("This checkpoint has no default voice; give a reference recording or a saved voice.")
        if isinstance(voice, str) and voice.strip().lower() in self.presets.voices:
            return Voice(self.presets.voices[voice.strip().lower()], self.settings.encoder_name)
        if isinstance(voice, str | os.PathLike) and os.path.isfile(voice):  # noqa: PTH113 (Path raises on a long name)
            voice = Voice.load(voice)
        if isinstance(voice, str | os.PathLike) or not hasattr(voice, "encoder"):
            choices = f"the presets are {', '.join(self.voices)}" if self.voices else "this checkpoint has no presets"
            raise ValueError(f"The voice {str(voice)!r} is neither a preset nor a saved voice file; {choices}.")
        if voice.encoder != self.settings.encoder_name:
            raise ValueError(
                f"The voice was saved for another checkpoint: its speaker encoder is {voice.encoder}, and this one's "
                f"is {self.settings.encoder_name}. Save it again from its recordings."
            )
        return voice

    def resolve_emotion(
        self,
        reference: Recording | Voice,
        emotion: Emotion | None = None,
        emotion_intensity: Intensity | None = None,
        emotion_style: EmotionStyle | None = None,
        emotion_audio: EmotionSource | None = None,
    ) -> ResolvedEmotion:
        """The shares, embedding and spherical vector that these arguments give for a result of `resolve_voice`."""
        source: Any = emotion_audio
        recording = source if source is None or is_resolved(source) else self._recordings[source]
        return self._resolver.resolve(reference, emotion, emotion_intensity, emotion_style, recording)

    def make_voice(self, recordings: Audio | Iterable[Audio], transcript: str | None = None) -> Voice:
        """Averages recordings of one speaker into a voice, to pass as `voice` or to `save`."""
        single = isinstance(recordings, str | os.PathLike | bytes | bytearray) or is_samples_and_rate(recordings)
        sources: Any = [recordings] if single else recordings
        read = (self._recordings[audio] for audio in sources)
        return Voice.from_recordings(read, self.settings.encoder_name, transcript)


def _fitted_inputs(speakers: Sequence[Any]) -> dict[str, torch.Tensor]:
    """The processor never sees the model, so it passes the fingerprints on for the model to check."""
    inputs = stack_adapters([getattr(speaker, "adapter", None) for speaker in speakers])
    if inputs:
        inputs["fitted_to"] = torch.tensor([int(getattr(one, "fitted_to", None) or "0", 16) for one in speakers])
    return inputs


def _spread_prominence(prominence: Any, lines: Sequence[Transcription]) -> torch.Tensor:
    rows = one_per_item("prominence", prominence, len(lines), lambda values: all(map(is_number, values)))
    spread = []
    for line, row in zip(lines, rows, strict=True):
        if not isinstance(row, list | tuple | None):
            raise ValueError(f"prominence must be a list with a number for each word, not {row!r}.")
        values = [0.0] * len(line.words) if row is None else [check_number("prominence", one, 0, 1) for one in row]
        spread.append(torch.tensor(line.per_token(values)))
    return pad_sequence(spread, batch_first=True)


EmoSphereProcessor.register_for_auto_class()
