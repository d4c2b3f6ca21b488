"""Voices: a checkpoint's presets, and files saved from recordings."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from .processing_encoders import Recording
from .saving_files import PathLike, check_format_version, whole_file

VOICE_FORMAT, VOICE_FORMAT_VERSION = "emosphere-voice", 2
PRESETS_FORMAT_VERSION = 1


def average_embeddings(embeddings: Sequence[Tensor]) -> Tensor:
    """The mean direction at the mean length: a plain mean is shorter than anything the model was trained on."""
    stacked = torch.stack(list(embeddings))
    return stacked[0] if len(stacked) == 1 else F.normalize(stacked.mean(0), dim=0) * stacked.norm(dim=1).mean()


def stack_adapters(adapters: Sequence[Tensor | None]) -> dict[str, Tensor]:
    """The model's `voice_adapter` input, if any item needs it. The others get zeros, which change nothing."""
    shapes = {adapter.shape for adapter in adapters if adapter is not None}
    if not shapes:
        return {}
    if len(shapes) > 1:
        raise ValueError("The voices were fitted to different checkpoints. Save them again with one as --model.")
    nothing = torch.zeros(shapes.pop())
    return {"voice_adapter": torch.stack([nothing if adapter is None else adapter for adapter in adapters])}


def read_tensors(path: PathLike, what: str) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors of a safetensors file, detached from it, and its metadata."""
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            return {name: file.get_tensor(name).clone() for name in names}, file.metadata() or {}
    except SafetensorError as error:
        raise ValueError(f"{path} is not {what}: {error}") from None


def write_tensors(path: PathLike, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
    with whole_file(path) as temporary:
        temporary.write_bytes(save({name: tensor.contiguous().clone() for name, tensor in tensors.items()}, metadata))


@dataclass(frozen=True, eq=False)
class Voice:
    """A speaker embedding and the encoder that made it; embeddings of different encoders are not interchangeable.

    Made with encoders that hear emotion, it keeps that reading too, and so acts as its recordings would.
    A fitted voice has an `adapter` for the estimator and names, in `fitted_to`, the one model that it is good for.
    """

    speaker_embedding: Tensor
    encoder: str
    emotion_embedding: Tensor | None = None
    affect: Tensor | None = None
    emotion_probabilities: dict[str, float] = field(default_factory=dict)
    transcript: str | None = None
    fitted_to: str | None = None
    adapter: Tensor | None = None

    @property
    def has_emotion(self) -> bool:
        return self.emotion_embedding is not None and self.affect is not None

    @classmethod
    def from_recordings(cls, recordings: Iterable[Recording], encoder: str, transcript: str | None = None) -> "Voice":
        remaining = iter(recordings)
        if (first := next(remaining, None)) is None:
            raise ValueError("A voice needs at least one recording.")
        speaker = average_embeddings([first.speaker_embedding, *(other.speaker_embedding for other in remaining)])
        # A mean of several emotions is none of them, so the first recording's stands for the voice.
        if not first.has_emotion:
            return cls(speaker, encoder, transcript=transcript)
        return cls(speaker, encoder, first.emotion_embedding, first.affect, first.emotion_probabilities, transcript)

    def save(self, path: PathLike) -> None:
        tensors = {
            name: getattr(self, name) for name in ("speaker_embedding", "emotion_embedding", "affect", "adapter")
        }
        metadata = {
            "format": VOICE_FORMAT,
            # Only the adapter needs version 2, and a model folder keeps the code of the release that wrote it.
            "format_version": "1" if self.adapter is None else str(VOICE_FORMAT_VERSION),
            "encoder": self.encoder,
            "emotion_probabilities": json.dumps(self.emotion_probabilities),
            "transcript": self.transcript or "",
            "fitted_to": self.fitted_to or "",
        }
        write_tensors(path, {name: tensor for name, tensor in tensors.items() if tensor is not None}, metadata)

    @classmethod
    def load(cls, path: PathLike) -> "Voice":
        what = "a saved voice (give a recording as the reference instead)"
        tensors, metadata = read_tensors(path, what)
        if metadata.get("format") != VOICE_FORMAT:
            raise ValueError(f"{path} is not {what}.")
        check_format_version(metadata.get("format_version"), VOICE_FORMAT_VERSION, f"The voice {path}")
        if "speaker_embedding" not in tensors or "encoder" not in metadata:
            raise ValueError(f"The voice {path} is damaged: it lacks its speaker embedding or its encoder's name.")
        if "adapter" in tensors and not re.fullmatch("[0-9a-f]{12}", metadata.get("fitted_to", "")):
            raise ValueError(f"The voice {path} is damaged: it does not name the checkpoint that it was fitted to.")
        return cls(
            tensors["speaker_embedding"].float(),
            metadata["encoder"],
            tensors.get("emotion_embedding"),
            tensors.get("affect"),
            json.loads(metadata.get("emotion_probabilities", "{}")),
            metadata.get("transcript") or None,
            metadata.get("fitted_to") or None,
            tensors["adapter"].float() if "adapter" in tensors else None,
        )


@dataclass(frozen=True, eq=False)
class Presets:
    """An embedding per emotion and per named voice, stored as `emotion.NAME` and `voice.NAME`."""

    emotions: dict[str, Tensor] = field(default_factory=dict)
    voices: dict[str, Tensor] = field(default_factory=dict)

    def save(self, path: PathLike) -> None:
        tensors = {f"emotion.{name}": embedding for name, embedding in self.emotions.items()}
        tensors |= {f"voice.{name}": embedding for name, embedding in self.voices.items()}
        write_tensors(path, tensors, {"format_version": str(PRESETS_FORMAT_VERSION)})

    @classmethod
    def load(cls, path: PathLike) -> "Presets":
        tensors, metadata = read_tensors(path, "a presets file")
        check_format_version(metadata.get("format_version", 1), PRESETS_FORMAT_VERSION, str(path))
        groups: dict[str, dict[str, Tensor]] = {"emotion": {}, "voice": {}}
        for key, tensor in sorted(tensors.items()):
            kind, _, name = key.partition(".")
            if kind not in groups or not name:
                raise ValueError(f"{path} holds {key!r}, but presets are named emotion.NAME and voice.NAME.")
            groups[kind][name.lower()] = tensor.float()
        return cls(groups["emotion"], groups["voice"])
