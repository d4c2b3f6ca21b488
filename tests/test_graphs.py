"""The CUDA graph path without a GPU: its padding, its cache, and that each stage is fit to be captured."""

import copy

import pytest
import torch

from emosphere import generation_graphs
from emosphere.generation_fusion import fused_copy
from emosphere.generation_graphs import GraphCache, bucket
from emosphere.loading_bigvgan import load_bigvgan
from support.checkpoints import DATA
from support.comparing import item_audio, spectrum_distance
from support.voices import adapted_voice

TEXTS = ["Hi.", "The shop on the corner opens at eight.", "Is it far?", "No.", "Come in, it is open."]


def replay_into_fixed_outputs(function, device):
    """As a graph does, it sees only the buffers it was given, and overwrites its previous outputs."""
    outputs = function()

    def replay():
        for kept, fresh in zip(outputs, function(), strict=True):
            kept.copy_(fresh)
        return outputs

    return replay


def assert_same_speech(actual, expected, tolerance=1e-3):
    assert torch.equal(actual.durations, expected.durations)
    torch.testing.assert_close(actual.spectrogram, expected.spectrogram, atol=tolerance, rtol=0)
    for index in range(len(expected.durations)):
        assert spectrum_distance(item_audio(actual, index).cpu(), item_audio(expected, index).cpu()) < 10 * tolerance


def test_buckets_are_few_tight_and_multiples_of_four():
    buckets = {size: bucket(size, 32) for size in range(1, 16385)}
    assert all(size <= padded <= max(32, 1.25 * size) and padded % 4 == 0 for size, padded in buckets.items())
    assert len(set(buckets.values())) < 40


def test_padding_and_reuse_do_not_change_the_result(processor, model):
    cache = GraphCache(replay_into_fixed_outputs)
    graphed = copy.deepcopy(model).set_graphs(cache)
    # The second of each pair is shorter in the same buckets, so it meets the first one's leftovers.
    calls = [["Hello."], ["Hi."], ["Yes."] * 10, ["No."] * 9, TEXTS[:3]]
    outputs = [graphed.generate(**processor(texts), seed=1) for texts in calls]
    assert len(cache) < 3 * len(calls)
    for texts, output in zip(calls, outputs, strict=True):
        assert_same_speech(output, model.generate(**processor(texts), seed=1))
    for seed in range(2):
        fitted = processor(["Hi."] * 9, voice=["amber"] * 8 + [adapted_voice(processor, model, seed)])
        assert_same_speech(graphed.generate(**fitted, seed=1), model.generate(**fitted, seed=1))
    other = {"seed": 1, "solver": "euler", "num_steps": 2, "guidance_scale": 1.0}
    assert_same_speech(graphed.generate(**processor("Hi."), **other), model.generate(**processor("Hi."), **other))


def test_the_cache_is_bounded_and_a_move_empties_it(processor, model, monkeypatch):
    monkeypatch.setattr(generation_graphs, "GRAPHS_KEPT", 2)
    graphed = copy.deepcopy(model).set_graphs(cache := GraphCache(replay_into_fixed_outputs))
    graphed.generate(**processor("Hi."))
    assert len(cache) == 2
    graphed.to("cpu")
    assert len(cache) == 0


def test_no_stage_reads_a_value_back(processor, model):
    """Tensors on the meta device have no values, so a stage that runs there never waits for the GPU."""
    stages = []

    class OnMeta(GraphCache):
        def run(self, key, stage, inputs):
            settings = [
                copy.deepcopy(one).to("meta") if isinstance(one, torch.nn.Module) else one for one in stage.args
            ]
            stage.func(*settings, *(tensor.to("meta") for tensor, _ in inputs))
            stages.append(stage.func.__name__)
            return stage(*(tensor for tensor, _ in inputs))

    copy.deepcopy(model).set_graphs(OnMeta()).generate(**processor(TEXTS[2:4]))
    assert stages == ["encode_text", "decode_spectrogram", "render_audio"]
    bigvgan = load_bigvgan(DATA / "bigvgan-tiny" / "nvidia").to("meta")
    assert bigvgan(torch.empty(2, 8, 80, device="meta"), torch.empty(2, dtype=torch.long, device="meta")).shape == (
        2,
        2048,
    )


def test_fused_blocks_are_traced_whole_and_give_the_same_result(processor, model):
    """Traced as for a GPU, but with no kernels generated."""
    counters = torch._dynamo.utils.counters
    counters.clear()
    inputs, bigvgan = processor(TEXTS[2:4]), load_bigvgan(DATA / "bigvgan-tiny" / "nvidia")
    expected = model.generate(**inputs, seed=0)
    assert_same_speech(copy.deepcopy(model).set_fusion("eager").generate(**inputs, seed=0), expected)
    mels = (expected.spectrogram[:, :8], torch.tensor([8, 5]))
    torch.testing.assert_close(fused_copy(bigvgan, "eager").vocode_together(*mels), bigvgan(*mels), atol=1e-4, rtol=0)
    assert counters["stats"]["unique_graphs"] >= 3 and not counters["graph_break"] and not counters["unimplemented"]


def test_graphs_on_a_cpu_are_refused(processor, model):
    with pytest.raises(ValueError, match="need a CUDA device"):
        copy.deepcopy(model).set_graphs().generate(**processor("Hi."))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("graphs", "fusion"), [(False, None), (True, None), (True, "inductor")])
def test_a_gpu_agrees_with_float32_on_the_cpu(processor, model, graphs, fusion):
    inputs, on_gpu = processor(TEXTS), copy.deepcopy(model).to("cuda").set_graphs(graphs).set_fusion(fusion)
    expected = model.generate(**inputs, seed=0)
    for _ in range(2):
        actual = on_gpu.generate(**copy.deepcopy(inputs).to("cuda"), seed=0)
        assert torch.equal(actual.durations.cpu(), expected.durations)
        assert (actual.spectrogram.cpu() - expected.spectrogram).abs().sum() / (80 * expected.durations.sum()) <= 0.003
        assert actual.audio_values.isfinite().all()
