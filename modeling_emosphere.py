"""EmoSphere++: phone ids, a voice and an emotion in; a mel and speech out."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .checking_values import check_number, one_per_item
from .configuration_emosphere import EmoSphereConfig
from .generation_graphs import BATCH_ONLY, WHOLE, GraphCache, Outputs
from .generation_loudness import DEFAULT_LOUDNESS, LOUDNESS_RANGE, normalize_loudness
from .generation_noise import VOCODER_STREAM, Seeds, draw_noise, resolve_seeds
from .generation_sampler import SamplerConfig, velocity_field
from .generation_solvers import Velocity
from .generation_stages import decode_spectrogram, encode_text, render_audio
from .modeling_alignment import repeat_tokens, search_alignment, whole_durations
from .modeling_checks import (
    check_adapter,
    check_durations,
    check_frames,
    check_inputs,
    check_noise,
    check_prominence,
    check_spectrogram,
)
from .modeling_flow import Estimator, TimeEmbedding, round_up_frames
from .modeling_losses import duration_loss, flow_loss, orthogonality_loss, prior_loss
from .modeling_outputs import EmoSphereOutput, EmoSphereSpeechOutput
from .modeling_pretrained import EmoSpherePreTrainedModel, for_inference
from .modeling_pulse import PulseVocoder
from .modeling_style import Style, StyleEncoder
from .modeling_text import TextEncoder

SPEED_RANGE = (0.25, 4.0)
# A CPU takes a batch this many items at a time; more would only overflow its caches.
CPU_ITEMS = 8

PerItem = float | Sequence[float]


class EmoSphereModel(EmoSpherePreTrainedModel):
    """The inputs of `generate` and `forward` are those that `EmoSphereProcessor` returns:

    `input_ids` and `attention_mask` (batch, tokens), padded on the right; `speaker_embedding` (batch, 512);
    `emotion_embedding` (batch, 768); `spherical_vector` (batch, 3) of intensity, elevation and azimuth;
    for a checkpoint trained with it, `prominence` (batch, tokens) from 0 to 1; and with a fitted voice, its
    `voice_adapter` and, in `fitted_to` (batch,), the fingerprint of its checkpoint or 0.
    """

    def __init__(self, config: EmoSphereConfig) -> None:
        super().__init__(config)
        self.style_encoder = StyleEncoder(config)
        self.text_encoder = TextEncoder(config)
        self.time_embedding = TimeEmbedding(config)
        self.estimator = Estimator(config)
        self.vocoder = PulseVocoder(config) if config.vocoder == "pulse" else None
        self.post_init()

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        *,
        speaker_embedding: Tensor,
        emotion_embedding: Tensor,
        spherical_vector: Tensor,
        voice_adapter: Tensor | None = None,
        fitted_to: Tensor | None = None,
        prominence: Tensor | None = None,
        spectrogram: Tensor | None = None,
        spectrogram_lengths: Tensor | None = None,
        generator: torch.Generator | None = None,
    ) -> EmoSphereOutput:
        """Encodes the text and, given a log mel (batch, frames, 80), returns the four training losses and their sum.

        `generator`, on the CPU, draws the flow loss's crops, times and noise.
        """
        mask = check_inputs(
            self.config, input_ids, attention_mask, speaker_embedding, emotion_embedding, spherical_vector
        )
        check_adapter(self, self.config, voice_adapter, fitted_to, len(mask))
        style = self.style_encoder(speaker_embedding, emotion_embedding, spherical_vector)
        return self.score(
            input_ids, mask, style, prominence, spectrogram, spectrogram_lengths, generator, adapter=voice_adapter
        )

    def score(
        self,
        input_ids: Tensor,
        mask: Tensor,
        style: Style,
        prominence: Tensor | None,
        spectrogram: Tensor | None,
        spectrogram_lengths: Tensor | None,
        generator: torch.Generator | None = None,
        with_flow: bool = True,
        adapter: Tensor | None = None,
    ) -> EmoSphereOutput:
        """`forward`, from an encoded style on. Without the flow loss the estimator, most of the cost, does not run."""
        check_prominence(self.config, prominence, mask)
        prior, log_durations = self.text_encoder(input_ids, mask, style.vector, prominence)
        encoded = {"style": style.vector, "prior": prior, "log_durations": log_durations}
        if spectrogram is None:
            return EmoSphereOutput(**encoded)

        spectrogram, lengths = check_spectrogram(spectrogram, spectrogram_lengths)
        durations = search_alignment(prior, spectrogram, mask.sum(1), lengths)
        aligned = repeat_tokens(prior, durations, spectrogram.shape[1])

        def velocity(state: Tensor, cropped_prior: Tensor, kept: Tensor, times: Tensor) -> Tensor:
            conditioning = self.estimator.condition(cropped_prior, style.vector, kept, adapter=adapter)
            return self.estimator(state, conditioning, self.time_embedding(times))

        generator = generator or torch.Generator().manual_seed(resolve_seeds(None, 1)[0])
        losses = {
            "prior_loss": prior_loss(aligned, spectrogram, lengths),
            "duration_loss": duration_loss(log_durations, durations, mask.sum(1)),
            **({"flow_loss": flow_loss(velocity, aligned, spectrogram, lengths, generator)} if with_flow else {}),
            "orthogonality_loss": orthogonality_loss(style),
        }
        return EmoSphereOutput(loss=torch.stack(list(losses.values())).sum(), durations=durations, **losses, **encoded)

    @for_inference
    def generate(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        *,
        speaker_embedding: Tensor,
        emotion_embedding: Tensor,
        spherical_vector: Tensor,
        voice_adapter: Tensor | None = None,
        fitted_to: Tensor | None = None,
        prominence: Tensor | None = None,
        seed: Seeds = None,
        solver: str | None = None,
        num_steps: int | None = None,
        temperature: float | None = None,
        guidance_scale: float | None = None,
        speed: PerItem = 1.0,
        durations: Tensor | None = None,
        noise: Tensor | None = None,
        loudness: PerItem | None = DEFAULT_LOUDNESS,
        output_audio: bool = True,
        generation_config: SamplerConfig | None = None,
    ) -> EmoSphereSpeechOutput:
        """Speaks a batch. An item's result does not depend on the others.

        Args:
            seed: One for all items, or one each. Without it, every call is a new take.
            solver, num_steps, temperature, guidance_scale: Override `generation_config`.
                `solver="euler", num_steps=100, temperature=1` is the authors' sampler.
            speed: 0.25 to 4, for all items or each.
            durations: (batch, tokens) whole frames per token, in place of the predicted ones.
            noise: (batch, frames or more, 80) standard normal values, in place of those that the seed gives the mel.
            loudness: -35 to -14 LUFS, for all items or each. None leaves the vocoder's own level, unlimited.
            output_audio: False stops at the mel.
            generation_config: Stands in for the checkpoint's own.
        """
        sampler = (generation_config or self.generation_config).override(solver, num_steps, temperature, guidance_scale)
        mask = check_inputs(
            self.config, input_ids, attention_mask, speaker_embedding, emotion_embedding, spherical_vector
        )
        check_adapter(self, self.config, voice_adapter, fitted_to, len(mask))
        seeds = resolve_seeds(seed, len(input_ids))
        style, prior, predicted = self._encode(
            input_ids, mask, speaker_embedding, emotion_embedding, spherical_vector, speed, prominence
        )
        durations = predicted if durations is None else check_durations(durations, mask, speed)
        lengths = durations.sum(1)
        spectrogram = self._decode(sampler, style, prior, durations, seeds, noise, voice_adapter)
        output = {
            "sampling_rate": self.config.sampling_rate,
            "spectrogram": spectrogram,
            "spectrogram_lengths": lengths.to(self.device),
            "durations": durations.to(self.device),
        }
        if output_audio:
            output["audio_values"], output["audio_lengths"] = self.vocode(spectrogram, lengths, seeds, loudness)
        return EmoSphereSpeechOutput(**output)

    @for_inference
    def predict_durations(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        *,
        speaker_embedding: Tensor,
        emotion_embedding: Tensor,
        spherical_vector: Tensor,
        voice_adapter: Tensor | None = None,
        fitted_to: Tensor | None = None,
        prominence: Tensor | None = None,
        speed: PerItem = 1.0,
    ) -> Tensor:
        """The frames per token (batch, tokens) that `generate` would use, to edit and pass back as `durations`."""
        embeddings = (speaker_embedding, emotion_embedding, spherical_vector)
        mask = check_inputs(self.config, input_ids, attention_mask, *embeddings)
        check_adapter(self, self.config, voice_adapter, fitted_to, len(mask))
        return self._encode(input_ids, mask, *embeddings, speed, prominence)[2].to(self.device)

    @for_inference
    def vocode(
        self,
        spectrogram: Tensor,
        lengths: Tensor | None = None,
        seed: Seeds = None,
        loudness: PerItem | None = DEFAULT_LOUDNESS,
    ) -> tuple[Tensor, Tensor]:
        """Log mels (batch, frames, 80) -> audio (batch, frames * 256) and its lengths."""
        spectrogram, frames = check_spectrogram(spectrogram.to(self.device), lengths)
        batch, hop = len(frames), self.config.hop_length
        samples, inputs = spectrogram.shape[1] * hop, [(spectrogram, 1), (frames, BATCH_ONLY)]
        if self.config.vocoder == "pulse":
            seeds = [value ^ VOCODER_STREAM for value in resolve_seeds(seed, batch)]
            inputs.append((draw_noise(seeds, (frames * hop).tolist(), [samples], self.device), hop))
        audio = self._run(render_audio, (self._part("vocoder"),), *inputs)[0][:, :samples]
        if loudness is not None:
            targets = one_per_item("loudness", loudness, batch)
            targets = [check_number("loudness", target, *LOUDNESS_RANGE, "LUFS") for target in targets]
            audio = normalize_loudness(audio, frames * hop, torch.tensor(targets, device=self.device))
        return audio, frames * hop

    @for_inference
    def flow(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        *,
        speaker_embedding: Tensor,
        emotion_embedding: Tensor,
        spherical_vector: Tensor,
        voice_adapter: Tensor | None = None,
        fitted_to: Tensor | None = None,
        times: Sequence[float],
    ) -> tuple[Tensor, Tensor, Velocity]:
        """For a solver of your own: the prior (batch, padded frames, 80), the lengths, and `velocity(state, i)`,
        which evaluates the estimator at `times[i]`.
        """
        embeddings = (speaker_embedding, emotion_embedding, spherical_vector)
        mask = check_inputs(self.config, input_ids, attention_mask, *embeddings)
        check_adapter(self, self.config, voice_adapter, fitted_to, len(mask))
        style, prior, durations = self._encode(input_ids, mask, *embeddings, 1.0)
        lengths = durations.sum(1).to(self.device)
        prior = repeat_tokens(prior, durations.to(self.device), int(round_up_frames(lengths).max()))
        shifts = self.embed_times(tuple(times))
        velocity = velocity_field(
            self._part("estimator"), shifts, prior, style, lengths, 0, len(mask) > 1, voice_adapter
        )
        return prior, lengths, velocity

    def set_graphs(self, enabled: bool | GraphCache = True) -> Self:
        """Replays generation as CUDA graphs over length buckets. It has not yet run on a GPU, so it starts off."""
        self._graphs = enabled if isinstance(enabled, GraphCache) else GraphCache() if enabled else None
        return self

    @property
    def uses_graphs(self) -> bool:
        return self._graphs is not None

    def _run(self, stage: Callable[..., Outputs], settings: tuple[Any, ...], *inputs: tuple[Tensor, int]) -> Outputs:
        """Runs a stage on its networks and settings, and on inputs that each come with how a graph pads them."""
        with torch.inference_mode():
            if self._graphs is None:
                size = CPU_ITEMS if self.device.type == "cpu" else len(inputs[-1][0])
                pieces = [
                    stage(*settings, *(t if padding == WHOLE else t[start : start + size] for t, padding in inputs))
                    for start in range(0, len(inputs[-1][0]), size)
                ]
            else:
                key = (stage, *(id(value) if isinstance(value, nn.Module) else repr(value) for value in settings))
                pieces = [self._graphs.run(key, functools.partial(stage, *settings), inputs)]
        # Joined outside inference mode, so that callers can edit the results and train on them.
        return tuple(torch.cat(outputs) for outputs in zip(*pieces, strict=True))

    def _encode(
        self,
        input_ids: Tensor,
        mask: Tensor,
        speaker: Tensor,
        emotion: Tensor,
        sphere: Tensor,
        speed: PerItem,
        prominence: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The style, the prior per token and, on the CPU, the frames per token."""
        speeds = [check_number("speed", value, *SPEED_RANGE) for value in one_per_item("speed", speed, len(mask))]
        encoders, tokens = (self._part("style_encoder"), self._part("text_encoder")), mask.shape[1]
        embeddings = ((value.float(), BATCH_ONLY) for value in (speaker, emotion, sphere))
        check_prominence(self.config, prominence, mask)
        stress = [] if prominence is None or not self.config.word_prominence else [(prominence.float(), 1)]
        style, prior, log_durations = self._run(encode_text, encoders, (input_ids, 1), (mask, 1), *embeddings, *stress)
        scales = mask.cpu() / torch.tensor(speeds, dtype=torch.float64)[:, None]
        return style, prior[:, :tokens], whole_durations(log_durations[:, :tokens].cpu(), scales)

    def _decode(
        self,
        sampler: SamplerConfig,
        style: Tensor,
        prior: Tensor,
        durations: Tensor,
        seeds: list[int],
        noise: Tensor | None,
        adapter: Tensor | None,
    ) -> Tensor:
        lengths = durations.sum(1)
        check_frames(lengths)
        spans = round_up_frames(lengths).tolist()
        if noise is None:
            # Drawn on the CPU, so that a seed is the same take on every device.
            noise = draw_noise(seeds, spans, (max(spans), self.config.num_mel_bins), torch.device("cpu"))
        check_noise(noise, lengths)
        noise = F.pad(noise.to(self.device, torch.float32), (0, 0, 0, max(spans) - noise.shape[1]))
        settings = (self._part("estimator"), sampler, self.uses_graphs or min(spans) < max(spans))
        inputs = [(style, BATCH_ONLY), (prior, 1), (durations.to(self.device), 1), (noise, 1)]
        inputs += [] if adapter is None else [(adapter.float(), BATCH_ONLY)]
        (spectrogram,) = self._run(decode_spectrogram, settings, (self.embed_times(sampler.times), WHOLE), *inputs)
        return spectrogram[:, : int(lengths.max())]

    def embed_times(self, times: tuple[float, ...]) -> Tensor:
        """The time embedding of each evaluation. It is the same for every item, so it is kept from call to call."""
        embed = self._part("time_embedding")
        return self._derived.get(
            "shifts", embed, times, lambda: embed(torch.tensor(times, device=self.device)).detach()
        )


EmoSphereModel.register_for_auto_class("AutoModel")
