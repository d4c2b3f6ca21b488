"""Takes steady background noise out of a recording's mel, or the fitted voice would speak with that noise."""

import torch
from torch import Tensor

from ..modeling_alignment import search_alignment
from ..modeling_emosphere import EmoSphereModel
from .batches import pad
from .voice_search import Take

FLOOR_QUANTILE = 0.1
# How far the noise's mean and its peaks lie above that floor, in log magnitude.
NOISE_MEAN, NOISE_PEAKS = 0.25, 0.7


@torch.no_grad()
def remove_noise(model: EmoSphereModel, take: Take, speaker: Tensor) -> Take:
    """Subtracts each band's noise. Where that leaves nothing, the model's own speech stands in."""
    (ids, tokens), (mel, frames) = pad([take.ids], model.device), pad([take.mel], model.device)
    style = take.style_inputs(speaker)
    floor = mel.quantile(FLOOR_QUANTILE, 1)
    # The prior gets the noise too, or every pause would be aligned to a fricative.
    noisy_prior = torch.logaddexp(2 * model(ids, **style).prior, 2 * (floor + NOISE_MEAN)) / 2
    durations = search_alignment(noisy_prior, mel, tokens, frames)
    expected = model.generate(ids, **style, durations=durations, seed=0, output_audio=False).spectrogram
    speech = mel + (-torch.expm1(2 * (floor + NOISE_PEAKS - mel))).clamp(min=0).log() / 2
    return take._replace(mel=torch.maximum(speech, torch.minimum(expected, mel))[0].cpu())
