"""`emosphere export`."""

from pathlib import Path
from typing import Annotated

import typer

from .common import Model, tell, track

app = typer.Typer(help="Export a model for another runtime.", no_args_is_help=True)


@app.command()
def onnx(
    output: Annotated[Path, typer.Option("--output", "-o", help="A new or empty folder.")],
    model: Model = None,
    solver: Annotated[str | None, typer.Option(help="euler, adams or fitted. Default: the model's.")] = None,
    steps: Annotated[int | None, typer.Option(help="Evaluations of the estimator, up to 20.")] = None,
    voice: Annotated[Path | None, typer.Option(help="A saved voice, to export in place of the presets.")] = None,
) -> None:
    """Write three ONNX graphs with dynamic lengths, and a script that runs them."""
    from ..conversion.onnx_export import export_onnx

    export_onnx(output, model, solver, steps, track, voice)
    tell(f'Wrote {output}. Try: python {output / "speak.py"} "Hello there." out.wav')
