"""The four training losses."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from .modeling_layers import length_mask
from .modeling_style import Style

FLOW_CROP_FRAMES = 64
FLOW_SIGMA = 1e-4
ORTHOGONALITY_WEIGHT = 0.02

# (state, prior, lengths, times) -> velocity
TrainingVelocity = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


def masked_mean(values: Tensor, lengths: Tensor) -> Tensor:
    """The mean of (batch, time, channels) over the real steps."""
    return (values * length_mask(lengths, values.shape[1])).sum() / (lengths.sum() * values.shape[2])


def prior_loss(aligned_prior: Tensor, spectrogram: Tensor, lengths: Tensor) -> Tensor:
    return masked_mean(0.5 * ((spectrogram - aligned_prior).square() + math.log(2 * math.pi)), lengths)


def duration_loss(log_durations: Tensor, durations: Tensor, token_counts: Tensor) -> Tensor:
    return masked_mean((log_durations - durations.clamp(min=1).log()).square()[..., None], token_counts)


def flow_loss(
    velocity: TrainingVelocity,
    aligned_prior: Tensor,
    spectrogram: Tensor,
    lengths: Tensor,
    generator: torch.Generator,
    times: Tensor | None = None,
) -> Tensor:
    """Draws a crop's start, a time and the noise for each item, in that order, from a CPU generator.

    `times` (batch,) stands in for the uniform ones.
    """
    (batch, frames, bins), device = spectrogram.shape, spectrogram.device
    starts, uniform = torch.rand(2, batch, generator=generator).to(device)
    times = uniform if times is None else times.to(device)
    noise = torch.randn(batch, FLOW_CROP_FRAMES, bins, generator=generator).to(device)

    kept = lengths.clamp(max=FLOW_CROP_FRAMES)
    crop = (starts * (lengths - kept + 1)).long()[:, None] + torch.arange(FLOW_CROP_FRAMES, device=device)
    crop = crop.clamp(max=frames - 1)[..., None].expand(-1, -1, bins)
    target, progress = spectrogram.gather(1, crop), times[:, None, None]
    state = (1 - (1 - FLOW_SIGMA) * progress) * noise + progress * target
    error = velocity(state, aligned_prior.gather(1, crop), kept, times) - (target - (1 - FLOW_SIGMA) * noise)
    return masked_mean(error.square(), kept)


def orthogonality_loss(style: Style) -> Tensor:
    cosines = F.normalize(style.speaker, dim=-1) @ F.normalize(style.emotion, dim=-1).T
    return ORTHOGONALITY_WEIGHT * cosines.float().square().sum()
