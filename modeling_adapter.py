"""A fitted voice's adapter: a gain and a shift for each channel, at a few places in the estimator.

It is an input, (batch, places, 2, size), and not a weight, so any voices can share a batch. Zeros change nothing.
"""

import hashlib

import torch
from torch import Tensor, nn

from .configuration_emosphere import EmoSphereConfig


def adapter_shape(config: EmoSphereConfig) -> tuple[int, int, int]:
    """There is a place after each stage and one after the final block."""
    return 5 + config.estimator_mid_blocks, 2, config.estimator_size


def adapt(x: Tensor, rows: Tensor | None, mask: Tensor) -> Tensor:
    """Activations (batch, frames, size) and one place's rows (batch, 2, size) -> the same, zero outside the mask."""
    if rows is None:
        return x
    return torch.addcmul(x + rows[:, 1:], x, rows[:, :1]) * mask


def fingerprint_model(model: nn.Module) -> str:
    """Of the layers that read a speaker embedding. Any training changes them, and no cast or device does."""
    weights = model.get_parameter("style_encoder.speaker.project.weight")
    return hashlib.sha256(weights.float().numpy(force=True).tobytes()).hexdigest()[:12]


def check_fitted_to(model: nn.Module, fingerprints: set[str]) -> None:
    if fingerprints and fingerprints != {fingerprint_model(model)}:
        raise ValueError("The voice was fitted to another checkpoint. Save it again with this one as --model.")
