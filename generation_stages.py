"""Generation as three functions of tensors. None reads a value back from the device or depends on its padding,
so the same three run eagerly, replay as CUDA graphs and export to ONNX.
"""

from torch import Tensor, nn

from .generation_sampler import SamplerConfig, sample, velocity_field
from .modeling_alignment import repeat_tokens
from .modeling_flow import Estimator
from .modeling_layers import length_mask
from .modeling_style import StyleEncoder
from .modeling_text import TextEncoder


def encode_text(
    style_encoder: StyleEncoder,
    text_encoder: TextEncoder,
    input_ids: Tensor,
    attention_mask: Tensor,
    speaker_embedding: Tensor,
    emotion_embedding: Tensor,
    spherical_vector: Tensor,
    *prominence: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """-> style (batch, style), prior (batch, tokens, 80) and log durations (batch, tokens)."""
    style = style_encoder(speaker_embedding, emotion_embedding, spherical_vector).vector
    return style, *text_encoder(input_ids, attention_mask, style, *prominence)


def decode_spectrogram(
    estimator: Estimator,
    sampler: SamplerConfig,
    ragged: bool,
    shifts: Tensor,
    style: Tensor,
    prior: Tensor,
    durations: Tensor,
    noise: Tensor,
    adapter: Tensor | None = None,
) -> tuple[Tensor]:
    """-> a log mel shaped like the noise (batch, frames, 80), whose frames are a multiple of four."""
    lengths, frames = durations.sum(1), noise.shape[1]
    prior = repeat_tokens(prior, durations, frames)
    velocity = velocity_field(estimator, shifts, prior, style, lengths, sampler.guidance_scale, ragged, adapter)
    return (sample(sampler, velocity, noise, prior) * length_mask(lengths, frames),)


def render_audio(vocoder: nn.Module, spectrogram: Tensor, lengths: Tensor, *noise: Tensor) -> tuple[Tensor]:
    """-> audio (batch, frames * 256). Only the pulse vocoder takes noise."""
    return (vocoder(spectrogram, lengths, *noise),)
