"""`emosphere serve`."""

import contextlib
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from .common import Device, Model, tell

EXTRA_MODULES = ("fastapi", "fastapi_offline", "uvicorn", "python_multipart", "av")


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="Any address but loopback needs an API key.")] = "127.0.0.1",
    api_key: Annotated[
        str | None, typer.Option(envvar="EMOSPHERE_API_KEY", help="Prefer the variable: arguments show in ps.")
    ] = None,
    allow_origin: Annotated[list[str] | None, typer.Option(help="A site whose pages may call. Repeatable.")] = None,
    max_requests: Annotated[int, typer.Option(help="Requests in progress; more get a 429.")] = 64,
    voice: Annotated[list[Path] | None, typer.Option(help="A saved voice to offer, by its name. Repeatable.")] = None,
    model: Model = None,
    device: Device = None,
) -> None:
    """Serve the studio page and an OpenAI-compatible speech API."""
    from ..serving.settings import Settings

    # Clients see the model's name, so a folder goes by its last part.
    model_name = Path(model).resolve().name if model and Path(model).is_dir() else model
    settings = Settings(
        host, api_key, tuple(allow_origin or ()), max_requests, model_name, voice_files=tuple(voice or ())
    )
    if missing := [name for name in EXTRA_MODULES if not find_spec(name)]:
        raise ModuleNotFoundError(name=missing[0])

    from ..serving.server import Server, listen

    with listen(host, port) as listener, contextlib.suppress(KeyboardInterrupt):
        from ..serving.app import create_app, load_synthesizer

        app = create_app(load_synthesizer(model, device), settings)
        Server(app, lambda url: tell(f"Studio: {url}/  API: {url}/v1  Docs: {url}/docs")).run([listener])
