"""The two searches of voice fitting. Each minimises the frozen model's own training losses over one of its inputs.

The embedding reaches the model through 64 numbers, which set the pace and the rough spectrum but cannot hold a timbre
that the model has not heard. The adapter does that, on the alignment that the fitted embedding gives.
"""

import statistics
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..modeling_adapter import adapter_shape
from ..modeling_alignment import repeat_tokens
from ..modeling_emosphere import EmoSphereModel
from ..modeling_losses import FLOW_CROP_FRAMES, flow_loss
from ..modeling_outputs import EmoSphereOutput
from ..tracking_progress import Track
from .batches import Batches, pad
from .inversion import Evidence, encoder_loss

EMBEDDING_RATE, EMBEDDING_FRAMES = 0.15, 800
ADAPTER_RATE, CROPS = 0.03, 4
ADAPTER_DECAY = 0.3  # without it, words that the recordings lack come out less clearly
COPIES_WEIGHT = 0.5  # of all the copies together, beside the recordings
BETAS, WARMUP_STEPS = (0.8, 0.99), 3


class Take(NamedTuple):
    """A transcribed recording, and how it is spoken."""

    ids: Sequence[int]
    mel: Tensor
    emotion_embedding: Tensor
    spherical_vector: Tensor

    def style_inputs(self, speaker: Tensor) -> dict[str, Any]:
        """The model's inputs for this delivery in that voice, as a batch of one."""
        return {
            "speaker_embedding": speaker[None],
            "emotion_embedding": self.emotion_embedding[None],
            "spherical_vector": self.spherical_vector[None],
        }


def _score(model: EmoSphereModel, takes: Sequence[Take], speaker: Tensor) -> EmoSphereOutput:
    ids, mels, emotions, spheres = zip(*takes, strict=True)
    style = model.style_encoder(speaker.expand(len(takes), -1), torch.stack(emotions), torch.stack(spheres))
    return Evidence.of(ids, mels, model.device).score(model, style)


def _minimise(
    loss: Callable[[Tensor, int], Tensor],
    start: Tensor,
    rate: float,
    decay: float,
    steps: int,
    label: str,
    track: Track,
) -> Tensor:
    """The rate falls to nothing over the second half, which averages out the noise of small batches."""
    values = start.clone().requires_grad_()
    optimizer = torch.optim.AdamW([values], betas=BETAS, weight_decay=decay)
    for step in track(range(steps), label):
        optimizer.param_groups[0]["lr"] = rate * min(1, (step + 1) / WARMUP_STEPS, 2 * (1 - step / steps))
        optimizer.zero_grad()
        loss(values, step).backward()
        optimizer.step()
    return values.detach()


def search_embedding(model: EmoSphereModel, takes: Sequence[Take], start: Tensor, steps: int, track: Track) -> Tensor:
    """By the prior and duration losses."""
    lengths = [len(take.mel) for take in takes]
    size = min(len(takes), max(1, round(EMBEDDING_FRAMES / statistics.mean(lengths))))
    batches = Batches(lengths, [1] * len(takes), size, seed=0)

    def loss(speaker: Tensor, step: int) -> Tensor:
        return encoder_loss(_score(model, [takes[item] for item in batches[step]], speaker))

    # In units of the embedding's own size, which differs from one encoder to another.
    rate = EMBEDDING_RATE * float(start.square().mean().sqrt())
    return _minimise(loss, start, rate, 0, steps, "Fitting the pace", track)


@torch.no_grad()
def _align(model: EmoSphereModel, take: Take, speaker: Tensor) -> tuple[Tensor, Tensor]:
    """The style and the prior of each frame."""
    output = _score(model, [take], speaker)
    return output.style[0], repeat_tokens(output.prior, output.durations, len(take.mel))[0]


def search_adapter(
    model: EmoSphereModel, recorded: Sequence[Take], copies: Sequence[Take], speaker: Tensor, steps: int, track: Track
) -> Tensor:
    """By the flow loss, on crops that are spread evenly over all the speech, and over its emotional copies."""
    takes, weights = [*recorded, *copies], [len(take.mel) / FLOW_CROP_FRAMES for take in recorded]
    weights += [sum(weights) * COPIES_WEIGHT / len(copies) for _ in copies]
    styles, priors = zip(*(_align(model, take, speaker) for take in takes), strict=True)
    batches = Batches([0] * len(takes), weights, CROPS, seed=0)
    generator, device = torch.Generator().manual_seed(0), model.device

    def loss(adapter: Tensor, step: int) -> Tensor:
        items = batches[step]
        mels, lengths = pad([takes[item].mel for item in items], device)
        style = torch.stack([styles[item] for item in items])
        ragged = bool(lengths.min() < FLOW_CROP_FRAMES)

        def velocity(state: Tensor, prior: Tensor, kept: Tensor, times: Tensor) -> Tensor:
            conditioning = model.estimator.condition(prior, style, kept, ragged, adapter[None])
            return model.estimator(state, conditioning, model.time_embedding(times))

        # One from each quarter, squared: pitch is decided early in the flow, and later steps only refine it.
        spread = (torch.randperm(CROPS, generator=generator) + torch.rand(CROPS, generator=generator)) / CROPS
        aligned = pad([priors[item] for item in items], device)[0]
        return flow_loss(velocity, aligned, mels, lengths, generator, spread.square())

    nothing = torch.zeros(adapter_shape(model.config), device=device)
    return _minimise(loss, nothing, ADAPTER_RATE, ADAPTER_DECAY, steps, "Fitting the timbre", track)
