import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import soundfile
import torch

from emosphere.conversion.onnx_example import Speaker
from emosphere.conversion.onnx_export import export_onnx, export_vocoder
from emosphere.modeling_bigvgan import BigVGAN, BigVGANConfig
from emosphere.synthesis.loading import STARTER, load_pair
from support.comparing import spectrum_distance
from support.training import write_miniature
from support.voices import adapted_voice


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnx")
    export_onnx(folder)
    return folder


@pytest.mark.parametrize(
    "text", ["Go.", "These graphs take a sentence of any length, even one that is as long as this."]
)
def test_the_graphs_speak_as_the_model_does(exported, processor, model, text):
    audio = Speaker(exported).speak(text, "reed", "sad", 0.7, seed=5)

    inputs, random = processor(text, voice="reed", emotion="sad", emotion_intensity=0.7), np.random.default_rng(5)
    frames = int(model.predict_durations(**inputs).sum())
    mel_noise, noise = (
        torch.from_numpy(random.standard_normal(shape, np.float32))
        for shape in ((1, frames + -frames % 4, 80), (1, frames * 256))
    )
    output = model.generate(**inputs, noise=mel_noise, output_audio=False)
    with torch.no_grad():
        expected = model.vocoder(output.spectrogram, output.spectrogram_lengths, noise)[0]
    assert spectrum_distance(audio, expected * abs(audio).max() / expected.abs().max()) < 0.02


def test_the_example_runs_without_torch_and_the_graphs_name_no_folder(exported, tmp_path):
    script = "import runpy, sys; sys.modules['torch'] = None; del sys.argv[0]; "
    script += "runpy.run_path(sys.argv[0], run_name='__main__')"
    subprocess.run([sys.executable, "-c", script, exported / "speak.py", "Hello.", tmp_path / "out.wav"], check=True)
    assert soundfile.info(tmp_path / "out.wav").duration > 0.3
    assert not [graph for graph in exported.glob("*.onnx") if str(STARTER).encode() in graph.read_bytes()]


def test_a_fitted_voice_is_exported_with_its_adapter(processor, tmp_path):
    folder = write_miniature(tmp_path / "model", processor)
    processor, model = load_pair(folder, "cpu")
    adapted_voice(processor, model, preset="amber").save(path := tmp_path / "Me.voice")
    export_onnx(tmp_path / "out", folder, "euler", 1, voice=path)
    speaker, inputs = Speaker(tmp_path / "out"), processor("Go.", voice=path)
    assert [name for name in speaker.presets if name.startswith("voice.")] == ["voice.me"] and speaker.speak(
        "Go."
    ).any()

    style, prior, _ = speaker.text.run(None, {name: inputs[name].numpy() for name in processor.model_input_names})
    durations = torch.full_like(inputs["input_ids"], 4)
    noise = torch.randn(1, int(durations.sum()), 80, generator=torch.Generator().manual_seed(0))
    given = {"style": style, "prior": prior, "durations": durations.numpy(), "noise": noise.numpy()}
    expected = model.generate(**inputs, durations=durations, noise=noise, solver="euler", num_steps=1).spectrogram
    np.testing.assert_allclose(speaker.flow.run(None, given)[0], expected, atol=1e-3)
    with pytest.raises(ValueError, match="fitted to another checkpoint"):
        export_onnx(tmp_path / "other", voice=path)


def test_bigvgan_exports_too(tmp_path):
    sizes = {"upsample_rates": (16, 16), "upsample_kernel_sizes": (32, 32), "upsample_initial_channel": 192}
    vocoder = BigVGAN(BigVGANConfig(**sizes, resblock_kernel_sizes=(3,), resblock_dilation_sizes=((3,),)))
    export_vocoder(vocoder, tmp_path / "vocoder.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "vocoder.onnx")
    for frames in (5, 70):
        mel = torch.randn(1, frames, 80, generator=torch.Generator().manual_seed(0)) - 5
        np.testing.assert_allclose(session.run(None, {"spectrogram": mel.numpy()})[0], vocoder(mel), atol=1e-4)


def test_too_many_steps_are_refused(tmp_path):
    with pytest.raises(ValueError, match="up to 20 steps"):
        export_onnx(tmp_path / "out", solver="euler")
    assert not list(tmp_path.iterdir())
