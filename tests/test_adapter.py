"""A fitted voice's adapter, through each way of speaking."""

import copy
import dataclasses

import pytest
import torch
from safetensors import safe_open

from emosphere import Synthesizer
from emosphere.modeling_adapter import adapt
from emosphere.processing_voices import Voice
from support.checkpoints import DATA
from support.comparing import spectrum_distance
from support.voices import adapted_voice

TEXTS = ["Hi.", "The shop on the corner opens at eight.", "Is it far?"]


@pytest.fixture(scope="module")
def voice(starter):
    return adapted_voice(*starter)


def mel(processor, model, text, voice, **options):
    return model.generate(**processor(text, voice=voice), seed=0, output_audio=False, **options).spectrogram


def test_the_rows_are_a_gain_and_a_shift():
    x, rows = (torch.randn(1, count, 8, generator=torch.Generator().manual_seed(count)) for count in (3, 2))
    adapted, (gain, shift) = adapt(x, rows, torch.tensor([[[1.0], [1.0], [0.0]]]))[0], rows[0]
    torch.testing.assert_close(adapted[:2], x[0, :2] * (1 + gain) + shift)
    assert not adapted[2].any()


@pytest.mark.parametrize("options", [{}, {"solver": "euler", "num_steps": 2, "guidance_scale": 1.0}])
def test_any_voices_share_a_batch(starter, voice, options):
    voices = [voice, "reed", adapted_voice(*starter, seed=1)]
    together = mel(*starter, TEXTS, voices, **options)
    for row, text, own in zip(together, TEXTS, voices, strict=True):
        (alone,) = mel(*starter, text, own, **options)
        torch.testing.assert_close(row[: len(alone)], alone, atol=1e-3, rtol=0)
        assert not row[len(alone) :].any()
    assert (mel(*starter, "Hi.", voice, **options) - mel(*starter, "Hi.", "reed", **options)).abs().mean() > 0.05


def test_other_voices_have_the_five_inputs_only(processor):
    assert tuple(processor("Hi.", voice="reed")) == processor.model_input_names


def test_the_losses_and_the_flow_use_it(processor, model, voice):
    target = mel(processor, model, "Hi.", "reed")
    losses, velocities = [], []
    for own in (voice, "reed"):
        inputs = processor("Hi.", voice=own)
        losses.append(model(**inputs, spectrogram=target, generator=torch.Generator().manual_seed(0)).flow_loss)
        prior, _, velocity = model.flow(**inputs, times=[0.5])
        velocities.append(velocity(prior, 0))
    assert losses[0] > losses[1] and not torch.allclose(*velocities, atol=0.01)


def test_the_synthesizer_speaks_it_beside_other_voices(starter, voice):
    tts = Synthesizer(*starter)
    lines = [{"text": "Come in.", "voice": own} for own in (voice, "reed")]
    together, alone = list(tts.say_many(lines, seed=0)), [tts.say(**line, seed=0) for line in lines]
    assert all(spectrum_distance(one.audio, other.audio) < 0.01 for one, other in zip(together, alone, strict=True))
    assert spectrum_distance(alone[0].audio, alone[1].audio) > 0.05


def test_the_model_refuses_what_does_not_belong_to_it(processor, model, voice):
    trained = copy.deepcopy(model)
    trained.style_encoder.speaker.project.weight.data += 0.01
    with pytest.raises(ValueError, match="fitted to another checkpoint"):
        trained.generate(**processor(TEXTS[:2], voice=["reed", voice]))
    for adapter in (voice.adapter[1:], voice.adapter * torch.nan):
        damaged = dataclasses.replace(voice, adapter=adapter)
        with pytest.raises(ValueError, match="voice_adapter must be finite numbers of shape"):
            model.generate(**processor("Hi.", voice=damaged))
        with pytest.raises(ValueError, match="voice_adapter must be finite numbers of shape"):
            Synthesizer(processor, model).plan("Hi.", voice=damaged)
    with pytest.raises(ValueError, match="different checkpoints"):
        processor(TEXTS[:2], voice=[voice, dataclasses.replace(voice, adapter=voice.adapter[1:])])


def test_only_a_voice_with_an_adapter_is_saved_in_format_2(processor, voice, tmp_path):
    for own, version in ((processor.resolve_voice("reed"), "1"), (voice, "2")):
        own.save(path := tmp_path / "me.voice")
        with safe_open(path, "pt") as file:
            assert file.metadata()["format_version"] == version
    assert torch.equal(processor("Hi.", voice=path)["voice_adapter"][0], voice.adapter)
    dataclasses.replace(voice, fitted_to=None).save(path)
    with pytest.raises(ValueError, match="does not name the checkpoint"):
        Voice.load(path)


def test_a_voice_saved_in_format_2_speaks_as_it_did(starter):
    """The file also holds the mean of each mel band as it was spoken when the format was made."""
    with safe_open(DATA / "format-2.voice", "pt") as file:
        expected = file.get_tensor("expected_spectrum")
    spoken = mel(*starter, TEXTS[1], DATA / "format-2.voice", solver="euler", num_steps=4)
    torch.testing.assert_close(spoken[0].mean(0), expected, atol=0.01, rtol=0)
