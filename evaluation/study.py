"""What every study starts from: its options, device and judges, and a run that records them."""

import os
import platform
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import torch

from ..checking_values import check_whole_number
from ..generation_noise import LARGEST_SEED
from ..saving_files import PathLike
from ..synthesis.loading import choose_device
from ..tracking_progress import Track, untracked
from .judges import JUDGE_SETS, Judges
from .runner import AnyItem, Record, Run, check_run_folder, run_items

BATCH_SIZES = {"cpu": 4, "cuda": 32}

Anything = TypeVar("Anything")


@dataclass(frozen=True)
class Options:
    """`limit`, `batch_size` and `authors_checkpoint` may change when a run is resumed."""

    out: PathLike
    model: PathLike | None = None
    judges: str = "published"
    judge_sources: Mapping[str, str] = field(default_factory=dict)
    device: str | None = None
    limit: int | None = None
    batch_size: int | None = None
    seed: int = 0
    solver: str = "euler"
    steps: int | None = None
    authors_checkpoint: bool = False
    track: Track = untracked

    def limited(self, items: Sequence[Anything]) -> list[Anything]:
        return list(items if self.limit is None else items[: check_whole_number("--limit", self.limit, 1, 10**9)])


class Study:
    """`roles` are the judges that this study has a use for."""

    def __init__(self, name: str, options: Options, roles: Collection[str]) -> None:
        self.name, self.options, self.folder = name, options, Path(options.out)
        self.seed = check_whole_number("--seed", options.seed, 0, LARGEST_SEED)
        # A run keeps the release that began it, so that later ones can open it. Each batch records its own.
        begun = (check_run_folder(self.folder) or {}).get("settings", {})
        self.release = begun.get("release", version("emosphere"))
        self.device = _own_device(options.device)
        self.judges = Judges(options.judges, options.judge_sources, self.device, roles)

    def run(
        self, settings: Mapping[str, Any], items: Sequence[AnyItem], process: Callable[[list[AnyItem]], list[Record]]
    ) -> Run | None:
        # The kind of device is a setting because the vocoder's noise is drawn on it.
        common = {"study": self.name, "release": self.release, "seed": self.seed, "device": self.device.type}
        usual = BATCH_SIZES.get(self.device.type, BATCH_SIZES["cpu"])
        return run_items(
            self.folder,
            {**common, **settings, "judges": self.judges.describe()},
            items,
            process,
            batch_size=usual if self.options.batch_size is None else self.options.batch_size,
            hardware=describe_hardware(self.device),
            track=self.options.track,
        )

    def judge_notes(self) -> list[str]:
        present = "; ".join(f"{role}: {source}" for role, source in self.judges.sources.items())
        absent = "; ".join(f"{role} ({reason})" if reason else role for role, reason in self.judges.absent.items())
        return [f"Judges. {present or 'None'}.", *([f"No judge, so not measured: {absent}."] if absent else [])]

    def unpublished_judges(self, roles: Collection[str]) -> list[str]:
        """Those of `roles` that are absent, or are not the published ones."""
        return [role for role in roles if self.judges.sources.get(role) != JUDGE_SETS["published"][role]]


def _own_device(asked: str | None) -> torch.device:
    """Under a launcher, each process takes a GPU of its own."""
    if asked is None and os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true"):
        asked = "cpu"
    if asked in (None, "cuda") and torch.cuda.is_available():
        asked = f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % torch.cuda.device_count()}"
    device = choose_device(asked)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


def describe_hardware(device: torch.device) -> dict[str, Any]:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.is_file() else None
    return {
        "cpu": named[1] if named else platform.processor() or platform.machine(),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
        "python": platform.python_version(),
        **{package: version(package) for package in ("emosphere", "torch", "transformers")},
    }
