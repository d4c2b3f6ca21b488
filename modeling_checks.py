"""Checks of the tensors that users pass to the model."""

import torch
from torch import Tensor, nn

from .checking_values import one_per_item
from .configuration_emosphere import MEL_BINS, EmoSphereConfig
from .modeling_adapter import adapter_shape, check_fitted_to
from .modeling_layers import length_mask

# Attention is quadratic in both. They allow about 200 words and four minutes in one item.
MOST_TOKENS = 2400
MOST_FRAMES = 16384


def check_inputs(
    config: EmoSphereConfig,
    input_ids: Tensor,
    attention_mask: Tensor | None,
    speaker: Tensor,
    emotion: Tensor,
    sphere: Tensor,
) -> Tensor:
    """Returns the attention mask, which by default hides the padding id."""
    if input_ids.dim() != 2 or not len(input_ids) or not 0 < input_ids.shape[1] <= MOST_TOKENS:
        raise ValueError(
            f"input_ids must be (batch, up to {MOST_TOKENS} tokens), not {tuple(input_ids.shape)}. "
            "emosphere.Synthesizer splits long text."
        )
    for name, value, width in (
        ("speaker_embedding", speaker, config.speaker_embedding_size),
        ("emotion_embedding", emotion, config.emotion_embedding_size),
        ("spherical_vector", sphere, 3),
    ):
        if value.shape != (len(input_ids), width):
            raise ValueError(f"{name} is {tuple(value.shape)}; this checkpoint takes ({len(input_ids)}, {width}).")
    mask = (input_ids if attention_mask is None else attention_mask) != 0
    if mask.shape != input_ids.shape:
        raise ValueError(f"attention_mask is {tuple(mask.shape)}, but input_ids is {tuple(input_ids.shape)}.")
    faults = {
        "An embedding or the spherical vector holds NaN or infinity.": (
            ~torch.cat([speaker, emotion, sphere], 1).isfinite()
        ),
        f"input_ids must lie in 0 to {config.vocab_size - 1}.": ((input_ids < 0) | (input_ids >= config.vocab_size)),
        "Every item needs a token, and padding goes on the right.": (
            mask != length_mask(mask.sum(1).clamp(min=1), mask.shape[1])[..., 0]
        ),
    }
    for message, found in zip(faults, torch.stack([fault.any() for fault in faults.values()]).tolist(), strict=True):
        if found:
            raise ValueError(message)
    return mask.long()


def check_adapter(
    model: nn.Module, config: EmoSphereConfig, adapter: Tensor | None, fitted_to: Tensor | None, batch: int
) -> None:
    if fitted_to is not None:
        check_fitted_to(model, {f"{number:012x}" for number in fitted_to.tolist() if number})
    if adapter is not None and (adapter.shape != (batch, *adapter_shape(config)) or not adapter.isfinite().all()):
        raise ValueError(f"voice_adapter must be finite numbers of shape {(batch, *adapter_shape(config))}.")


def check_prominence(config: EmoSphereConfig, prominence: Tensor | None, mask: Tensor) -> None:
    if prominence is None:
        return
    if prominence.shape != mask.shape or not prominence.isfinite().all():
        raise ValueError(f"prominence must be finite numbers of shape {tuple(mask.shape)}, one per token.")
    if not config.word_prominence and prominence.any():
        raise ValueError("This checkpoint was not trained with word prominence. Synthesizer stresses a *word* on any.")


def check_durations(durations: Tensor, mask: Tensor, speed: object) -> Tensor:
    if any(value != 1 for value in one_per_item("speed", speed, len(mask))):
        raise ValueError("Give speed or durations, not both; predict_durations takes a speed.")
    if durations.shape != mask.shape or durations.is_floating_point():
        raise ValueError(f"durations must be whole numbers of shape {tuple(mask.shape)}.")
    durations = durations.cpu().long() * mask.cpu()
    if durations.min() < 0 or durations.sum(1).min() == 0:
        raise ValueError("durations cannot be negative, and every item needs a frame.")
    return durations


def check_spectrogram(spectrogram: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor]:
    if spectrogram.dim() != 3 or spectrogram.shape[2] != MEL_BINS or not spectrogram.numel():
        raise ValueError(f"spectrogram must be (batch, frames, 80), not {tuple(spectrogram.shape)}.")
    batch, frames, _ = spectrogram.shape
    lengths = torch.full((batch,), frames) if lengths is None else torch.as_tensor(lengths)
    if lengths.shape != (batch,) or not 0 < lengths.min() <= lengths.max() <= frames:
        raise ValueError(f"The lengths must be {batch} numbers from 1 to {frames}, not {lengths.tolist()}.")
    return spectrogram.float(), lengths.to(spectrogram.device)


def check_frames(lengths: Tensor) -> None:
    if not 0 < lengths.min() <= lengths.max() <= MOST_FRAMES:
        raise ValueError(
            f"An item would take {int(lengths.max())} frames, and the limit is {MOST_FRAMES}. Split the text."
        )


def check_noise(noise: Tensor, lengths: Tensor) -> None:
    batch, longest = len(lengths), int(lengths.max())
    if noise.dim() != 3 or (len(noise), noise.shape[2]) != (batch, MEL_BINS) or noise.shape[1] < longest:
        raise ValueError(f"noise must be ({batch}, {longest} or more, {MEL_BINS}), not {tuple(noise.shape)}.")
