"""Copies of a voice's recordings in other emotions, each changed as the model itself changes that voice.

Fitted on level speech alone, an adapter learns to hold that one pitch whatever the emotion. The copies show it that
the speaker's pitch and brightness follow the emotion.
"""

from collections.abc import Sequence

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from ..evaluation.pitch import median_pitch, semitones
from ..modeling_emosphere import EmoSphereModel
from ..processing_audio import log_mel
from ..processing_emosphere import EmoSphereProcessor
from ..processing_voices import Voice
from ..synthesis.pitch_shifting import shift_pitch
from ..synthesis.pitch_tracking import mark_periods
from .voice_search import Take

PROBE = "We are all going along the narrow lane."  # voiced throughout
COPIES, INTENSITIES = 10, (0.9, 0.4)
WIDEST_SHIFT = 10.0  # semitones; overlap-add is rough beyond
SMOOTHING_BANDS = 21  # wider than the gaps between harmonics


def _smooth(spectrum: Tensor) -> Tensor:
    return F.avg_pool1d(spectrum[None], SMOOTHING_BANDS, 1, SMOOTHING_BANDS // 2, count_include_pad=False)[0]


def emotional_copies(
    processor: EmoSphereProcessor,
    model: EmoSphereModel,
    voice: Voice,
    takes: Sequence[Take],
    waveforms: Sequence[np.ndarray],
) -> list[Take]:
    """There is none for an emotion in which the model's own speech has no pitch."""
    names = [name for name in processor.emotions if name in processor.presets.emotions] or processor.emotions
    wanted = processor(
        [PROBE] * COPIES,
        voice=voice,
        emotion=[names[number % len(names)] for number in range(COPIES)],
        emotion_intensity=[INTENSITIES[number // len(names) % 2] for number in range(COPIES)],
    ).to(model.device)

    def probe(take: Take) -> tuple[float | None, Tensor]:
        spoken = model.generate(wanted["input_ids"][:1], **take.style_inputs(wanted["speaker_embedding"][0]), seed=0)
        return median_pitch(spoken.audio_values[0].numpy(force=True)), spoken.spectrogram[0].mean(0).cpu()

    copies, own = [], [probe(take) for take in takes[:COPIES]]
    periods = [mark_periods(samples) for samples in waveforms[:COPIES]]
    for number, style in enumerate(zip(wanted["emotion_embedding"], wanted["spherical_vector"], strict=True)):
        place = (number + number // len(names)) % len(own)
        copy, samples = Take(takes[place].ids, takes[place].mel, *style), waveforms[place]
        (pitch, spectrum), (new_pitch, new_spectrum) = own[place], probe(copy)
        if pitch and new_pitch:
            shift = np.clip(semitones(new_pitch, pitch), -WIDEST_SHIFT, WIDEST_SHIFT)
            mel = log_mel(shift_pitch(samples, periods[place], np.full(len(samples), shift)))
            copies.append(copy._replace(mel=mel + _smooth(copy.mel.mean(0) + new_spectrum - spectrum - mel.mean(0))))
    return copies
