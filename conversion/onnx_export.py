"""`emosphere export onnx`: the three stages of generation as ONNX graphs with dynamic lengths, one item at a time."""

import dataclasses
import functools
import logging
import shutil
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxscript  # noqa: F401 (torch would ask for it only once the model is loaded)
import torch
from torch import Tensor, nn

from ..configuration_emosphere import HOP_LENGTH, MEL_BINS
from ..generation_sampler import SamplerConfig
from ..generation_stages import decode_spectrogram, encode_text, render_audio
from ..modeling_bigvgan import BigVGAN
from ..modeling_emosphere import EmoSphereModel
from ..modeling_flow import FRAME_MULTIPLE
from ..modeling_pulse import PulseVocoder
from ..processing_emosphere import PRESETS_NAME
from ..processing_sphere import OCTANTS
from ..saving_files import PathLike, whole_folder, write_json
from ..synthesis.loading import STARTER, load_pair
from ..tracking_progress import Track, untracked

FORMAT_VERSION = 1
OPSET = 20
# Every evaluation is written out in the graph.
MOST_STEPS = 20
EXAMPLE = Path(__file__).with_name("onnx_example.py")
TOKENS, FRAMES = torch.export.Dim("tokens", min=3), torch.export.Dim("frames", min=3)

# An input's example value and which of its axes vary.
Input = tuple[Tensor, dict[int, Any]]


class _Stage(nn.Module):
    def __init__(self, function: Callable[..., Any], *settings: Any) -> None:
        super().__init__()
        self.networks = nn.ModuleList(value for value in settings if isinstance(value, nn.Module))
        self.function = functools.partial(function, *settings)

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def _render_whole(vocoder: nn.Module, spectrogram: Tensor, *noise: Tensor) -> tuple[Tensor]:
    if isinstance(vocoder, BigVGAN):
        return (vocoder.vocode_together(spectrogram),)
    return render_audio(vocoder, spectrogram, torch.full((1,), spectrogram.shape[1]), *noise)


def _write_graph(path: Path, stage: _Stage, inputs: dict[str, Input], outputs: list[str]) -> None:
    examples, axes = zip(*inputs.values(), strict=True)
    for library in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            stage.eval(),
            examples,
            dynamo=True,
            dynamic_shapes=(axes,),
            input_names=list(inputs),
            output_names=outputs,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, which name the exporting user's folders.
    program.save(path)


def export_text(model: EmoSphereModel, path: Path) -> None:
    inputs: dict[str, Input] = {
        "input_ids": (torch.full((1, 9), 4), {1: TOKENS}),
        "attention_mask": (torch.full((1, 9), 1), {1: TOKENS}),
        "speaker_embedding": (torch.zeros(1, model.config.speaker_embedding_size), {}),
        "emotion_embedding": (torch.zeros(1, model.config.emotion_embedding_size), {}),
        "spherical_vector": (torch.zeros(1, 3), {}),
    }
    stage = _Stage(encode_text, model.style_encoder, model.text_encoder)
    _write_graph(path, stage, inputs, ["style", "prior", "log_durations"])


def export_flow(model: EmoSphereModel, sampler: SamplerConfig, adapter: Tensor | None, path: Path) -> None:
    inputs: dict[str, Input] = {
        "style": (torch.zeros(1, model.config.style_size), {}),
        "prior": (torch.zeros(1, 9, MEL_BINS), {1: TOKENS}),
        "durations": (torch.full((1, 9), 4), {1: TOKENS}),
        "noise": (torch.zeros(1, 36, MEL_BINS), {1: FRAME_MULTIPLE * torch.export.Dim("quarters", min=2)}),
    }
    decode = functools.partial(decode_spectrogram, adapter=adapter)
    stage = _Stage(decode, model.estimator, sampler, False, model.embed_times(sampler.times))
    _write_graph(path, stage, inputs, ["spectrogram"])


def export_vocoder(vocoder: PulseVocoder | BigVGAN, path: Path) -> None:
    inputs: dict[str, Input] = {"spectrogram": (torch.zeros(1, 36, MEL_BINS), {1: FRAMES})}
    if isinstance(vocoder, PulseVocoder):
        inputs["noise"] = (torch.zeros(1, 36 * HOP_LENGTH), {1: HOP_LENGTH * FRAMES})
    _write_graph(path, _Stage(_render_whole, vocoder), inputs, ["audio"])


def export_onnx(
    out_dir: PathLike,
    source: PathLike | None = None,
    solver: str | None = None,
    num_steps: int | None = None,
    track: Track = untracked,
    voice: PathLike | None = None,
) -> None:
    """Writes text.onnx, flow.onnx and vocoder.onnx in float32, the presets, and speak.py, which runs them.

    With `voice`, a saved voice file, the export speaks in that voice alone, since its adapter becomes part of a graph.
    """
    with whole_folder(out_dir) as folder:
        processor, model = load_pair(source, "cpu")
        sampler = model.float().generation_config.override(solver, num_steps, None, None)
        if sampler.num_steps > MOST_STEPS:
            raise ValueError(f"A graph holds up to {MOST_STEPS} steps, not {sampler.num_steps}; try --solver adams.")

        presets, default_voice, adapter = processor.presets, processor.settings.default_voice, None
        if voice is not None:
            default_voice, inputs = Path(voice).stem.lower(), processor("A", voice=Path(voice))
            model.predict_durations(**inputs)  # It refuses a voice of another checkpoint.
            presets = dataclasses.replace(presets, voices={default_voice: inputs["speaker_embedding"][0]})
            adapter = inputs.get("voice_adapter")

        graphs = {
            "text.onnx": functools.partial(export_text, model),
            "flow.onnx": functools.partial(export_flow, model, sampler, adapter),
            "vocoder.onnx": functools.partial(export_vocoder, model.get_vocoder()),
        }
        for name in track(list(graphs), "Exporting graphs"):
            graphs[name](folder / name)

        presets.save(folder / PRESETS_NAME)
        angles = {name: OCTANTS[one.octant] for name, one in processor.settings.spheres.items() if one.octant}
        settings = {"default_voice": default_voice, "angles": angles, "sampler": sampler.to_dict()}
        write_json(folder / "export.json", {"format_version": FORMAT_VERSION, **settings})
        for origin, name in ((EXAMPLE, "speak.py"), (STARTER / "LICENSE", "LICENSE"), (STARTER / "NOTICE", "NOTICE")):
            shutil.copyfile(origin, folder / name)
