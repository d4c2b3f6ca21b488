"""The API under /v1."""

import time
from typing import Annotated, Any

from fastapi import APIRouter, Depends, File, Form, Response, UploadFile
from fastapi.security import HTTPBearer

from . import schemas
from .delivery import Delivery
from .encoder import FORMATS
from .orders import IGNORED_HEADER, SEED_HEADER, UNKNOWN_FIELDS_HEADER, take_order
from .scheduler import Scheduler
from .settings import MOST_UPLOAD_BYTES, MOST_UPLOAD_SECONDS, Settings
from .voices import Voices, load_saved_voices, voice_from_upload

SPEECH_HEADERS = {
    SEED_HEADER: "The seed that repeats this take.",
    IGNORED_HEADER: "The words of `instructions` that had no effect, percent-encoded.",
    UNKNOWN_FIELDS_HEADER: "The request's fields that this server does not have, percent-encoded.",
}
_HEADERS = {name: {"description": meaning, "schema": {"type": "string"}} for name, meaning in SPEECH_HEADERS.items()}
_AUDIO = {format.media_type: {"schema": {"type": "string", "format": "binary"}} for format in FORMATS.values()}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": schemas.Error, "description": "Refused. A 429 means busy, and has Retry-After."}
}
_SAMPLE = f"WAV, FLAC, MP3 or Ogg, of up to {MOST_UPLOAD_SECONDS} s and {MOST_UPLOAD_BYTES >> 20} MiB."


def create_router(scheduler: Scheduler, settings: Settings) -> APIRouter:
    # `Guard` checks the key. This only gives the docs page its Authorize button.
    security = [Depends(HTTPBearer(auto_error=False))] if settings.api_key else []
    router = APIRouter(prefix="/v1", responses=_REFUSALS, dependencies=security)
    voices = Voices(
        scheduler.synthesizer.processor.voices, load_saved_voices(scheduler.synthesizer, settings.voice_files)
    )
    _add_speech(router, scheduler, voices)
    _add_voices(router, scheduler, voices)
    _add_models(router, scheduler, settings)
    return router


def _add_speech(router: APIRouter, scheduler: Scheduler, voices: Voices) -> None:
    async def prepare(request: schemas.AnySpeechRequest) -> Delivery:
        name = request.voice.id if isinstance(request.voice, schemas.VoiceId) else request.voice
        voice = None if name is None else voices.find(name)
        return Delivery(scheduler, await scheduler.call(lambda: take_order(scheduler.synthesizer, request, voice)))

    @router.post(
        "/audio/speech",
        tags=["Speech"],
        response_class=Response,
        responses={200: {"headers": _HEADERS, "content": _AUDIO | {"text/event-stream": {}}}},
    )
    async def create_speech(request: schemas.SpeechRequest) -> Response:
        """Speaks a text, and sends each phrase as soon as it is made."""
        delivery = await prepare(request)
        return (delivery.as_events if request.stream_format == "sse" else delivery.as_audio)(request.stream)

    @router.post(
        "/audio/speech/timed",
        tags=["Speech"],
        response_model=schemas.TimedSpeech,
        responses={200: {"headers": _HEADERS}},
    )
    async def create_timed_speech(request: schemas.TimedSpeechRequest) -> Response:
        """Speaks a text, and returns the audio with subtitles and the time of each word, phone and mouth shape."""
        return (await prepare(request)).with_timings(request.pitch_curve)


def _add_voices(router: APIRouter, scheduler: Scheduler, voices: Voices) -> None:
    processor = scheduler.synthesizer.processor

    @router.get("/audio/voices", tags=["Voices"])
    async def list_voices() -> schemas.VoiceList:
        """The presets, and the saved voices that the server was started with. Uploads are not listed."""
        presets = [
            schemas.PresetVoice(
                id=name,
                name=name,
                aliases=[alias for alias, preset in voices.aliases.items() if preset == name],
                is_default=name == processor.settings.default_voice,
                file_name=voices.saved[name].file_name if name in voices.saved else None,
            )
            for name in (*voices.presets, *voices.saved)
        ]
        return schemas.VoiceList(data=presets)

    @router.post("/audio/voices", tags=["Voices"])
    async def create_voice(
        audio_sample: Annotated[UploadFile, File(description=_SAMPLE)],
        name: Annotated[str, Form(max_length=200)] = "voice",
    ) -> schemas.UploadedVoice:
        """Makes a voice from a recording that you have permission to use. Whoever has its id can speak with it."""
        voice = await scheduler.call(lambda: voice_from_upload(processor, audio_sample.file.read()))
        return schemas.UploadedVoice(id=voices.add(voice), name=name, created_at=int(time.time()))

    @router.delete("/audio/voices/{voice_id}", tags=["Voices"])
    async def delete_voice(voice_id: str) -> schemas.DeletedVoice:
        voices.remove(voice_id)
        return schemas.DeletedVoice(id=voice_id)


def _add_models(router: APIRouter, scheduler: Scheduler, settings: Settings) -> None:
    emotions: Any = {name: sphere.octant for name, sphere in scheduler.synthesizer.processor.settings.spheres.items()}
    model = schemas.Model(created=int(time.time()), checkpoint=settings.model_name, emotions=emotions)

    @router.get("/models", tags=["Server"])
    async def list_models() -> schemas.ModelList:
        return schemas.ModelList(data=[model])

    @router.get("/models/{name}", tags=["Server"])
    async def retrieve_model(name: str) -> schemas.Model:
        """As in a speech request, any name means the one model that is loaded."""
        return model
