"""Inversion: with the model frozen, searches for the inputs under which its own losses best explain a recording."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Self

import torch
from torch import Tensor

from ..modeling_emosphere import EmoSphereModel
from ..modeling_outputs import EmoSphereOutput
from ..modeling_style import Style
from ..processing_phonemes import PAD_ID
from .batches import pad

SEARCH_STEPS = 8
MOMENTUM = 0.5
# The duration loss is several times noisier than the prior's, and would drown it.
DURATION_WEIGHT = 0.1


class Evidence(NamedTuple):
    """A padded batch of transcribed recordings."""

    input_ids: Tensor
    spectrogram: Tensor
    lengths: Tensor

    @classmethod
    def of(cls, ids: Sequence[Sequence[int]], mels: Sequence[Tensor], device: torch.device) -> Self:
        return cls(pad(ids, device)[0], *pad(mels, device))

    def score(self, model: EmoSphereModel, style: Style) -> EmoSphereOutput:
        """The model's losses, without the flow's."""
        mask = (self.input_ids != PAD_ID).long()
        return model.score(self.input_ids, mask, style, None, self.spectrogram, self.lengths, with_flow=False)


def encoder_loss(output: EmoSphereOutput) -> Tensor:
    return output.prior_loss + DURATION_WEIGHT * output.duration_loss


@contextmanager
def frozen(model: EmoSphereModel) -> Iterator[None]:
    """Gradients reach the inputs only, and there is no dropout. The model is left as it was."""
    trainable, was_training = [weight for weight in model.parameters() if weight.requires_grad], model.training
    try:
        model.eval().requires_grad_(False)
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        model.train(was_training)
        for weight in trainable:
            weight.requires_grad_(True)


def onto_simplex(points: Tensor) -> Tensor:
    """The nearest shares that are not negative and sum to one, for each row."""
    ordered = points.sort(-1, descending=True).values
    shifts = (ordered.cumsum(-1) - 1) / torch.arange(1, points.shape[-1] + 1, device=points.device)
    return (points - shifts.amax(-1, keepdim=True)).clamp(min=0)


def descend(loss: Callable[[Tensor], Tensor], start: Tensor, steps: int = SEARCH_STEPS) -> Tensor:
    """Projected descent on each row of shares, in shrinking steps.

    Only the direction of a row's gradient is used, so its result does not depend on the rows beside it.
    """
    point, heading = start, torch.zeros_like(start)
    for step in range(steps):
        (gradient,) = torch.autograd.grad(loss(point := point.detach().requires_grad_()), point)
        heading = MOMENTUM * heading + (1 - MOMENTUM) * gradient / (gradient.norm(dim=-1, keepdim=True) + 1e-20)
        point = onto_simplex(point.detach() - 0.7 * (1 - step / steps) * heading)
    return point


def invert_shares(model: EmoSphereModel, evidence: Evidence, choices: Sequence[Style]) -> Tensor:
    """(batch, choices): the mixture of these styles that explains each recording best.

    Styles are mixed after the style encoder, whose eight directions are a table with no gradient.
    """
    vectors = torch.stack([style.vector.detach() for style in choices], 1)

    def loss(shares: Tensor) -> Tensor:
        # Centred, since what all the styles have in common says nothing about the shares.
        mixed = vectors.mean(1) + (shares[..., None] * (vectors - vectors.mean(1, keepdim=True))).sum(1)
        return encoder_loss(evidence.score(model, choices[0]._replace(vector=mixed)))

    return descend(loss, torch.full(vectors.shape[:2], 1 / len(choices), device=vectors.device))
