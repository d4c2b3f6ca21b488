"""`emosphere voice`."""

from pathlib import Path
from typing import Annotated

import typer

from .common import Device, Model, tell, track

app = typer.Typer(help="List the preset voices, or save a voice from recordings.", no_args_is_help=True)


@app.command("list")
def list_voices(model: Model = None) -> None:
    """List a model's preset voices."""
    from ..synthesis.loading import load_processor

    processor = load_processor(model, "cpu")
    for name in processor.voices:
        print(f"{name} (default)" if name == processor.settings.default_voice else name)
    if not processor.voices:
        tell("This model has no preset voices; speak with --reference or a saved voice.")


@app.command("save")
def save_voice(
    recordings: Annotated[list[Path], typer.Argument(help="Recordings of one speaker, a few seconds each.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The voice file to write, such as me.voice.")],
    transcript: Annotated[
        list[str] | None, typer.Option(help="What is said, once per recording. Default: what Whisper hears.")
    ] = None,
    fit: Annotated[bool, typer.Option(help="Fit the voice to the model. --no-fit is instant and offline.")] = True,
    emotion: Annotated[str | None, typer.Option(help="How the recordings are spoken, if not plainly.")] = None,
    steps: Annotated[int, typer.Option(help="Steps of fitting.")] = 120,
    whisper: Annotated[str, typer.Option(help="The recogniser: a folder or Hub id.")] = "openai/whisper-base",
    model: Model = None,
    device: Device = None,
) -> None:
    """Save a voice, to use with --voice."""
    from ..processing_audio import AUDIO_SUFFIXES
    from ..synthesis.loading import load_pair, load_processor
    from ..training.fitting import fit_voice

    # `voice save -o *.wav` would otherwise replace the first recording.
    if output.suffix.lower() in AUDIO_SUFFIXES or output.resolve() in map(Path.resolve, recordings):
        raise ValueError(f"{output} names a recording, and a voice is not audio. Try -o {output.stem}.voice")
    if fit:
        pair = load_pair(model, device)
        voice = fit_voice(*pair, recordings, transcript or None, emotion, steps, whisper, track)
        if not transcript:
            tell(f"Whisper heard: {voice.transcript}")
    elif emotion:
        raise ValueError("--emotion guides the fitting, so it cannot go with --no-fit.")
    else:
        text = " ".join(transcript or ())
        voice = load_processor(model, device).make_voice(track(recordings, "Encoding recordings"), text)
    voice.save(output)
    tell(f"Wrote {output}")
