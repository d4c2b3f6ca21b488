"""Fits a voice, or an emotion, to recordings by inverting the model."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..checking_values import check_whole_number, one_per_item
from ..configuration_emosphere import SAMPLING_RATE
from ..evaluation.judges_transcription import WhisperJudge
from ..loading_sources import resolve_folder
from ..modeling_adapter import fingerprint_model
from ..modeling_emosphere import EmoSphereModel
from ..processing_audio import EXCERPT_SECONDS, Audio, describe_audio, log_mel, read_audio, read_speech, shorten_pauses
from ..processing_emosphere import EmoSphereProcessor, VoiceLike
from ..processing_emotion import ResolvedEmotion
from ..processing_sphere import NEUTRAL, Emotion, parse_emotion
from ..processing_voices import Voice
from ..tracking_progress import Track, untracked
from .features import check_alignable
from .inversion import Evidence, frozen, invert_shares
from .voice_copies import emotional_copies
from .voice_noise import remove_noise
from .voice_search import Take, search_adapter, search_embedding

WHISPER, HEARD_AT_ONCE = "openai/whisper-base", 4
# The adapter's steps, and the embedding's as a share of them.
VOICE_STEPS, EMBEDDING_SHARE = 120, 1 / 8
SMALLEST_SHARE = 0.05
STYLE_INPUTS = ("speaker_embedding", "emotion_embedding", "spherical_vector")


@functools.lru_cache(maxsize=1)
def _load_whisper(source: str, device: torch.device) -> WhisperJudge:
    remedy = "give the transcript (a voice can also be saved with --no-fit)"
    patterns = ["*.json", "*.txt", "model.safetensors"]
    return WhisperJudge(resolve_folder(source, what="Whisper", remedy=remedy, allow_patterns=patterns), device)


def _read_utterance(audio: Audio, is_transcribed: bool) -> np.ndarray:
    """A long recording is cut to an excerpt, which a transcript of the whole would no longer match."""
    excerpt = shorten_pauses(read_speech(audio))
    if not is_transcribed:
        return excerpt
    if len(whole := shorten_pauses(read_audio(audio))) > 3 * EXCERPT_SECONDS * SAMPLING_RATE:
        raise ValueError(f"{describe_audio(audio)} has over a minute of speech; cut it, or give no transcript.")
    return whole


def _read_evidence(
    processor: EmoSphereProcessor,
    recordings: Sequence[Audio],
    transcripts: Sequence[str] | None,
    whisper: str,
    device: torch.device,
) -> tuple[list[str], list[tuple[int, ...]], list[Tensor], list[np.ndarray]]:
    """The text, token ids, mel and samples of each recording."""
    if transcripts is not None and len(transcripts) != len(recordings):
        raise ValueError(f"There are {len(transcripts)} transcripts for {len(recordings)} recordings; give one each.")
    waveforms = [_read_utterance(audio, transcripts is not None) for audio in recordings]
    if transcripts is None:
        hear, starts = _load_whisper(whisper, device), range(0, len(waveforms), HEARD_AT_ONCE)
        with torch.no_grad():
            transcripts = [text for start in starts for text in hear(waveforms[start : start + HEARD_AT_ONCE])]
    ids, mels = [], [log_mel(waveform) for waveform in waveforms]
    for audio, text, mel in zip(recordings, transcripts, mels, strict=True):
        try:
            ids.append(processor.transcribe(text).ids)
            check_alignable(len(ids[-1]), len(mel))
        except ValueError as error:
            raise ValueError(f"{describe_audio(audio)} does not match the transcript {text[:40]!r}. {error}") from None
    return list(transcripts), ids, mels, waveforms


def fit_voice(
    processor: EmoSphereProcessor,
    model: EmoSphereModel,
    recordings: Sequence[Audio],
    transcripts: Sequence[str] | None = None,
    emotion: Emotion | Sequence[Emotion | None] | None = None,
    steps: int = VOICE_STEPS,
    whisper: str = WHISPER,
    track: Track = untracked,
) -> Voice:
    """The speaker embedding and adapter under which the model finds these recordings likeliest. Whisper supplies
    missing transcripts. `emotion` is how they are spoken, one for all or one each, to keep that out of the voice.
    """
    check_whole_number("steps", steps, 1, 100_000)
    voice, device = processor.make_voice(recordings), model.device
    texts, ids, mels, waveforms = _read_evidence(processor, recordings, transcripts, whisper, device)
    emotions = one_per_item("emotion", emotion, len(texts))
    given = processor(texts, reference_audio=list(recordings), emotion=emotions).to(device)
    takes = list(map(Take, ids, mels, given["emotion_embedding"], given["spherical_vector"]))
    with frozen(model):
        start, first_steps = voice.speaker_embedding.to(device), math.ceil(steps * EMBEDDING_SHARE)
        clean = [remove_noise(model, take, start) for take in takes]
        speaker = search_embedding(model, clean, start, first_steps, track)
        voice = dataclasses.replace(voice, speaker_embedding=speaker.cpu())
        copies = [
            remove_noise(model, copy, speaker) for copy in emotional_copies(processor, model, voice, takes, waveforms)
        ]
        adapter = search_adapter(model, clean, copies, speaker, steps, track)
    return dataclasses.replace(
        voice,
        adapter=adapter.cpu(),
        transcript=" ".join(texts),
        fitted_to=fingerprint_model(model),
    )


def hear_emotion(
    processor: EmoSphereProcessor,
    model: EmoSphereModel,
    recording: Audio,
    transcript: str | None = None,
    voice: VoiceLike | None = None,
    emotion: Emotion | None = None,
    whisper: str = WHISPER,
) -> ResolvedEmotion:
    """The blend and intensity under which the model finds the recording likeliest; pass it as `emotion_audio`.

    `voice` is that of whoever speaks in the recording; by default the speaker encoder reads it from there.
    `emotion` limits the search to the emotions that it names.
    """
    named = processor.presets.emotions if emotion is None else parse_emotion(emotion, processor.emotions)
    names = [NEUTRAL, *(name for name in named if name != NEUTRAL)] if NEUTRAL in processor.emotions else list(named)
    (text,), ids, mels, _ = _read_evidence(
        processor, [recording], [transcript] if transcript else None, whisper, model.device
    )
    speaker = processor.resolve_voice(voice, recording if voice is None else None)
    plain = Voice(speaker.speaker_embedding, processor.settings.encoder_name)

    with frozen(model):
        # Each emotion is offered at full intensity, so that the neutral share stands for a weaker one.
        offered = [processor(text, voice=plain, emotion=name, emotion_intensity=1).to(model.device) for name in names]
        styles = [model.style_encoder(*(inputs[name] for name in STYLE_INPUTS)) for inputs in offered]
        found = invert_shares(model, Evidence.of(ids, mels, model.device), styles)[0].tolist()
    shares = {name: share for name, share in zip(names, found, strict=True) if share >= min(SMALLEST_SHARE, max(found))}
    intensity = min(sum(share for name, share in shares.items() if name != NEUTRAL), 1.0)
    return dataclasses.replace(processor.resolve_emotion(plain, shares, intensity), source="emotion_audio")
