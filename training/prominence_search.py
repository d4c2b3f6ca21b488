"""Inverts the prominence input: tries each word stressed, and asks whether that explains its own frames better."""

import torch
from torch import Tensor

from ..modeling_alignment import repeat_tokens
from ..modeling_emosphere import EmoSphereModel
from ..modeling_style import Style
from ..processing_phonemes import PAD_ID
from .inversion import Evidence

# Words this far apart hardly affect each other and share a pass, so the number of passes does not grow with the text.
WORDS_APART = 8


@torch.no_grad()
def weigh_prominence(model: EmoSphereModel, evidence: Evidence, style: Style, word_of_token: Tensor) -> Tensor:
    """(batch, words): by how much stress lowers each word's loss. `word_of_token` counts from 1, and is 0 between."""
    words, frames = int(word_of_token.max()), evidence.spectrogram.shape[1]
    # One alignment for all trials, so that a word is judged on the same frames with and without stress.
    plain = evidence.score(model, style)
    word_of_frame = repeat_tokens(word_of_token[..., None], plain.durations, frames)[..., 0].long()

    def per_word(values: Tensor, owners: Tensor) -> Tensor:
        return values.new_zeros(len(values), words + 1).scatter_add(1, owners, values)[:, 1:]

    spoken = per_word(plain.durations.float(), word_of_token)

    def loss(prior: Tensor, log_durations: Tensor) -> Tensor:
        """Without the line's own level, timbre and tempo, or every word of a loud or slow line would seem stressed."""
        error = evidence.spectrogram - repeat_tokens(prior, plain.durations, frames)
        error = error - error.sum(1, keepdim=True) / evidence.lengths[:, None, None]
        slower = (spoken / per_word(log_durations.exp(), word_of_token)).log()
        slower = slower - slower.nanquantile(0.5, 1, keepdim=True)
        return per_word(error.square().mean(-1), word_of_frame) / spoken + slower.square()

    gains, mask = loss(plain.prior, plain.log_durations), (evidence.input_ids != PAD_ID).long()
    for first in range(min(WORDS_APART, words)):
        stressed = (word_of_token > 0) & ((word_of_token - 1) % WORDS_APART == first)
        encoded = model.text_encoder(evidence.input_ids, mask, style.vector, stressed.float())
        gains[:, first::WORDS_APART] -= loss(*encoded)[:, first::WORDS_APART]
    return gains.nan_to_num()
