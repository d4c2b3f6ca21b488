"""What an operator can set, and the limits that every request is held to."""

import ipaddress
import re
from dataclasses import dataclass
from pathlib import Path

from ..checking_values import check_whole_number

MOST_CHARACTERS = 4096
MOST_JSON_BYTES = 128 * 1024
MOST_SPEECH_SECONDS = 1200
# The model cannot be interrupted within a phrase. Ordinary text at the slowest speed stays below this.
MOST_PHRASE_SECONDS = 45

MOST_UPLOAD_BYTES = 10 * 1024 * 1024
MOST_UPLOAD_SECONDS = 120
MOST_UPLOAD_CHANNELS = 2
VOICES_KEPT = 1024

SHORTEST_KEY = 16
SHUTDOWN_SECONDS = 120


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True, repr=False)
class Settings:
    host: str = "127.0.0.1"
    api_key: str | None = None
    allowed_origins: tuple[str, ...] = ()
    most_requests: int = 64
    model_name: str | None = None  # what the studio's code passes to `from_pretrained`; None for the starter
    body_seconds: float = 30  # for a client to send its request
    stall_seconds: float = 300  # for a client to take any more of its response
    voice_files: tuple[Path, ...] = ()  # saved voices to offer beside the presets

    def __post_init__(self) -> None:
        check_whole_number("--max-requests", self.most_requests, 1, 4096)
        if self.api_key is None and not is_loopback(self.host):
            raise ValueError(f"Other machines can reach {self.host!r}, so it needs a key: set EMOSPHERE_API_KEY.")
        if self.api_key is not None and not re.fullmatch(rf"[!-~]{{{SHORTEST_KEY},}}", self.api_key):
            raise ValueError(f"The API key must be at least {SHORTEST_KEY} ASCII characters, without spaces.")
        for origin in self.allowed_origins:
            if not re.fullmatch(r"[a-z][a-z+.-]*://[a-z0-9.:\[\]-]+", origin):
                raise ValueError(f"An origin is lower case and has no path, like https://example.com; not {origin!r}.")
