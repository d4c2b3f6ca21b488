"""The flow estimator: a two-level U-Net that gives the velocity from noise towards a mel."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration_emosphere import EmoSphereConfig
from .modeling_adapter import adapt
from .modeling_layers import Conv, dtype_of, length_mask, mish

FRAME_MULTIPLE = 4


def round_up_frames(frames: Tensor) -> Tensor:
    return (frames + FRAME_MULTIPLE - 1) // FRAME_MULTIPLE * FRAME_MULTIPLE


class Level(NamedTuple):
    """Which frames count at one resolution.

    The authors round each length up to a multiple of four and leave that padding visible to group norm and attention.
    An item therefore has a `mask` of real frames and a slightly longer `span`; what lies beyond is the batch's padding.
    """

    mask: Tensor  # (batch, frames, 1)
    span: Tensor | None  # like `mask`, in float32; None when every item spans the whole batch
    attention_bias: Tensor  # (batch, 1, 1, frames)


class Conditioning(NamedTuple):
    """Everything that stays the same from one solver step to the next."""

    full: Level
    half: Level
    to_conv: Tensor  # what the prior and the style add inside the first block, (batch, frames, size)
    to_skip: Tensor
    adapter: Tensor | None


class TimeEmbedding(nn.Module):
    """Kept apart from the estimator so that it stays float32: t is multiplied by 1000 before the sinusoid."""

    def __init__(self, config: EmoSphereConfig) -> None:
        super().__init__()
        self.stages = 4 + config.estimator_mid_blocks
        self.expand = nn.Linear(2 * config.num_mel_bins + config.style_size, config.time_embedding_size)
        self.mix = nn.Linear(config.time_embedding_size, config.time_embedding_size)
        self.shifts = nn.Linear(config.time_embedding_size, self.stages * config.estimator_size)

    def forward(self, times: Tensor) -> Tensor:
        """(count,) in 0..1 -> (count, stages, size): the shift that each stage adds at that time."""
        half = self.expand.in_features // 2
        rates = torch.exp(torch.arange(half, device=times.device) * (-math.log(10000) / (half - 1)))
        angles = 1000 * times.float()[:, None] * rates
        hidden = self.expand(torch.cat([angles.sin(), angles.cos()], -1).to(dtype_of(self)))
        return self.shifts(F.mish(self.mix(F.silu(hidden)))).unflatten(-1, (self.stages, -1))


class SpanGroupNorm(nn.GroupNorm):
    """Group norm over each item's own span, so that the batch's padding has no effect."""

    def forward(self, x: Tensor, span: Tensor | None) -> Tensor:  # type: ignore[override]
        if span is None:
            # Seen as a channels-last image, which the library normalises without a transposed copy.
            image = x.unsqueeze(1).permute(0, 3, 1, 2)
            return torch.group_norm(image, self.num_groups, self.weight, self.bias, self.eps).squeeze(2).mT
        weights = (span / span.sum(1, keepdim=True)).transpose(1, 2)

        def group_mean(values: Tensor) -> Tensor:
            means = (weights @ values).unflatten(-1, (self.num_groups, -1))
            return means.mean(-1, keepdim=True).expand_as(means).flatten(2)

        wide = x.float()
        centred = wide - group_mean(wide)
        scale = torch.rsqrt(group_mean(centred.square()) + self.eps) * self.weight
        return torch.addcmul(self.bias.float(), centred, scale).to(x.dtype)


class ConvBlock(nn.Module):
    def __init__(self, inputs: int, config: EmoSphereConfig) -> None:
        super().__init__()
        self.conv = Conv(inputs, config.estimator_size, 3)
        self.norm = SpanGroupNorm(config.estimator_groups, config.estimator_size)

    def forward(self, masked: Tensor, level: Level, offset: Tensor | None = None) -> Tensor:
        hidden = self.conv(masked)
        return mish(self.norm(hidden if offset is None else hidden + offset, level.span))


class Stage(nn.Module):
    """A residual block that hears the time, then a transformer block with a snake feed-forward."""

    def __init__(self, inputs: int, config: EmoSphereConfig) -> None:
        super().__init__()
        size, self.heads = config.estimator_size, config.estimator_heads
        self.first = ConvBlock(inputs, config)
        self.second = ConvBlock(size, config)
        self.skip = nn.Linear(inputs, size)
        self.attention_norm = nn.LayerNorm(size)
        self.query_key_value = nn.Linear(size, 3 * self.heads * config.estimator_head_size, bias=False)
        self.attention_output = nn.Linear(self.heads * config.estimator_head_size, size)
        self.ffn_norm = nn.LayerNorm(size)
        self.expand = nn.Linear(size, config.estimator_ffn_size)
        self.log_frequency = nn.Parameter(torch.zeros(config.estimator_ffn_size))
        self.log_damping = nn.Parameter(torch.zeros(config.estimator_ffn_size))
        self.project = nn.Linear(config.estimator_ffn_size, size)
        self.dropout = config.estimator_dropout

    def forward(self, masked: Tensor, level: Level, shift: Tensor, context: Conditioning | None = None) -> Tensor:
        """Takes and returns activations that are zero outside `level.mask`."""
        hidden = self.first(masked, level, context.to_conv if context else None)
        hidden = self.second((hidden + shift) * level.mask, level)
        skip = self.skip(masked)
        x = torch.addcmul(skip + context.to_skip if context else skip, hidden, level.mask)

        heads = self.query_key_value(self.attention_norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = heads.unbind()
        attended = F.scaled_dot_product_attention(query, key, value, level.attention_bias)
        x = x + torch.dropout(self.attention_output(attended.transpose(1, 2).flatten(2)), self.dropout, self.training)

        hidden = self.expand(self.ffn_norm(x))
        wave = (hidden * self.log_frequency.exp()).sin_().square_()
        hidden = torch.addcmul(hidden, wave, self.log_damping.exp().add(1e-9).reciprocal())
        return (x + self.project(torch.dropout(hidden, self.dropout, self.training))).mul_(level.mask)


class Upsample(nn.Module):
    """A transposed convolution of kernel 4 and stride 2, as one matrix product. The weight is (kernel, out, in)."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(4, size, size) * (4 * size) ** -0.5)
        self.bias = nn.Parameter(torch.zeros(size))

    def forward(self, x: Tensor) -> Tensor:
        taps = F.linear(F.pad(x, (0, 0, 1, 1)), self.weight.flatten(0, 1)).unflatten(-1, (4, -1))
        even, odd = taps[:, 1:-1, 1] + taps[:, :-2, 3], taps[:, 1:-1, 2] + taps[:, 2:, 0]
        return torch.stack([even, odd], 2).flatten(1, 2) + self.bias


class Estimator(nn.Module):
    def __init__(self, config: EmoSphereConfig) -> None:
        super().__init__()
        size, context_size = config.estimator_size, config.num_mel_bins + config.style_size
        # The first stage is linear in its input, so its columns for the prior and the style run once, not per step.
        self.context_conv = Conv(context_size, size, 3, bias=False)
        self.context_skip = nn.Linear(context_size, size, bias=False)
        self.down_full = Stage(config.num_mel_bins, config)
        self.downsample = Conv(size, size, 3, stride=2)
        self.down_half = Stage(size, config)
        self.down_conv = Conv(size, size, 3)
        self.middle = nn.ModuleList(Stage(size, config) for _ in range(config.estimator_mid_blocks))
        self.up_half = Stage(2 * size, config)
        self.upsample = Upsample(size)
        self.up_full = Stage(2 * size, config)
        self.up_conv = Conv(size, size, 3)
        self.final = ConvBlock(size, config)
        self.velocity = nn.Linear(size, config.num_mel_bins)

    def condition(
        self, prior: Tensor, style: Tensor, lengths: Tensor, ragged: bool = True, adapter: Tensor | None = None
    ) -> Conditioning:
        """Prior (batch, frames, 80), style (batch, style) and lengths (batch,); frames is a multiple of four.

        `ragged=False` promises that every length rounds up to `frames`, which allows a faster group norm.
        """
        dtype, frames = dtype_of(self), prior.shape[1]
        mask, span = length_mask(lengths, frames), length_mask(round_up_frames(lengths), frames)

        def level(step: int) -> Level:
            real, seen = mask[:, ::step].to(dtype), span[:, ::step]
            # The authors add their 0/1 mask to the attention logits.
            bias = real.masked_fill(~seen, -1e4).transpose(1, 2)[:, None].contiguous()
            return Level(real, seen.float() if ragged else None, bias)

        context = (torch.cat([prior, style[:, None].expand(-1, frames, -1)], -1) * mask).to(dtype)
        adapter = None if adapter is None else adapter.to(dtype)
        return Conditioning(level(1), level(2), self.context_conv(context), self.context_skip(context), adapter)

    def forward(self, state: Tensor, conditioning: Conditioning, shifts: Tensor) -> Tensor:
        """State (batch, frames, 80) and shifts (batch or 1, stages, size) -> float32 velocity like the state."""
        full, half = conditioning.full, conditioning.half
        shift: Iterator[Tensor] = iter(shifts.to(full.mask.dtype).split(1, dim=1))
        rows = itertools.repeat(None) if conditioning.adapter is None else iter(conditioning.adapter.unbind(1))

        def run(stage: nn.Module, x: Tensor, level: Level, context: Conditioning | None = None) -> Tensor:
            return adapt(stage(x, level, next(shift), context), next(rows), level.mask)

        top = run(self.down_full, state.to(full.mask.dtype) * full.mask, full, conditioning)
        bottom = run(self.down_half, self.downsample(top) * half.mask, half)
        x = self.down_conv(bottom) * half.mask
        for stage in self.middle:
            x = run(stage, x, half)
        x = run(self.up_half, torch.cat([x, bottom], -1), half)
        x = run(self.up_full, torch.cat([self.upsample(x) * full.mask, top], -1), full)
        x = adapt(self.final(self.up_conv(x) * full.mask, full), next(rows), full.mask)
        return (self.velocity(x) * full.mask).float()
