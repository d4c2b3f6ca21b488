"""The two searches of voice fitting. Each minimises the frozen model's own training losses over one of its inputs.

The embedding reaches the model through 64 numbers, which set the pace and the rough spectrum but cannot hold a timbre
that the model has not heard. The adapter does that, on the alignment that the fitted embedding gives.
"""

import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..modeling_adapter import RANK, adapter_shape
from ..modeling_alignment import repeat_tokens
from ..modeling_emosphere import EmoSphereModel
from ..modeling_losses import FLOW_CROP_FRAMES, flow_loss
from ..modeling_outputs import EmoSphereOutput
from ..tracking_progress import Track
from .batches import Batches, pad
from .inversion import Evidence, encoder_loss

EMBEDDING_RATE, EMBEDDING_FRAMES = 0.15, 800
GAIN_RATE, LOW_RANK_RATE, CROPS = 0.02, 0.01, 4
BETAS, WARMUP_STEPS = (0.8, 0.99), 3


class Take(NamedTuple):
    """A transcribed recording, and how it is spoken."""

    ids: Sequence[int]
    mel: Tensor
    emotion_embedding: Tensor
    spherical_vector: Tensor


def _score(model: EmoSphereModel, takes: Sequence[Take], speaker: Tensor) -> EmoSphereOutput:
    ids, mels, emotions, spheres = zip(*takes, strict=True)
    style = model.style_encoder(speaker.expand(len(takes), -1), torch.stack(emotions), torch.stack(spheres))
    return Evidence.of(ids, mels, model.device).score(model, style)


def _minimise(loss: Callable[[int], Tensor], rates: dict[Tensor, float], steps: int, label: str, track: Track) -> None:
    """The rates fall to nothing over the second half, which averages out the noise of small batches."""
    optimizer = torch.optim.Adam([{"params": [values], "lr": rate} for values, rate in rates.items()], betas=BETAS)
    for step in track(range(steps), label):
        for group, rate in zip(optimizer.param_groups, rates.values(), strict=True):
            group["lr"] = rate * min(1, (step + 1) / WARMUP_STEPS, 2 * (1 - step / steps))
        optimizer.zero_grad()
        loss(step).backward()
        optimizer.step()


def search_embedding(model: EmoSphereModel, takes: Sequence[Take], start: Tensor, steps: int, track: Track) -> Tensor:
    """By the prior and duration losses."""
    lengths = [len(take.mel) for take in takes]
    size = min(len(takes), max(1, round(EMBEDDING_FRAMES / statistics.mean(lengths))))
    batches = Batches(lengths, [1] * len(takes), size, seed=0)
    speaker = start.clone().requires_grad_()

    def loss(step: int) -> Tensor:
        return encoder_loss(_score(model, [takes[item] for item in batches[step]], speaker))

    # In units of the embedding's own size, which differs from one encoder to another.
    _minimise(loss, {speaker: EMBEDDING_RATE * float(start.square().mean().sqrt())}, steps, "Fitting the pace", track)
    return speaker.detach()


@torch.no_grad()
def _align(model: EmoSphereModel, take: Take, speaker: Tensor) -> tuple[Tensor, Tensor]:
    """The style and the prior of each frame."""
    output = _score(model, [take], speaker)
    return output.style[0], repeat_tokens(output.prior, output.durations, len(take.mel))[0]


def search_adapter(model: EmoSphereModel, takes: Sequence[Take], speaker: Tensor, steps: int, track: Track) -> Tensor:
    """By the flow loss, on crops that are spread evenly over all the speech."""
    styles, priors = zip(*(_align(model, take, speaker) for take in takes), strict=True)
    batches = Batches([0] * len(takes), [len(take.mel) / FLOW_CROP_FRAMES for take in takes], CROPS, seed=0)
    generator, device = torch.Generator().manual_seed(0), model.device
    places, _, size = adapter_shape(model.config)
    gain_and_shift = torch.zeros(places, 2, size, device=device, requires_grad=True)
    # Nothing is written at first, so the search starts from the model as it is.
    read = torch.randn(places, RANK, size, generator=generator) * size**-0.5
    low_rank = torch.cat([read, torch.zeros_like(read)], 1).to(device).requires_grad_()

    def loss(step: int) -> Tensor:
        items = batches[step]
        mels, lengths = pad([takes[item].mel for item in items], device)
        style = torch.stack([styles[item] for item in items])
        adapter = torch.cat([gain_and_shift, low_rank], 1).expand(CROPS, -1, -1, -1)
        ragged = bool(lengths.min() < FLOW_CROP_FRAMES)

        def velocity(state: Tensor, prior: Tensor, kept: Tensor, times: Tensor) -> Tensor:
            conditioning = model.estimator.condition(prior, style, kept, ragged, adapter)
            return model.estimator(state, conditioning, model.time_embedding(times))

        # One from each quarter, squared: pitch is decided early in the flow, and later steps only refine it.
        spread = (torch.randperm(CROPS, generator=generator) + torch.rand(CROPS, generator=generator)) / CROPS
        aligned = pad([priors[item] for item in items], device)[0]
        return flow_loss(velocity, aligned, mels, lengths, generator, spread.square())

    _minimise(loss, {gain_and_shift: GAIN_RATE, low_rank: LOW_RANK_RATE}, steps, "Fitting the timbre", track)
    return torch.cat([gain_and_shift, low_rank], 1).detach()
