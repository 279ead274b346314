"""Where a report's files go, and which files there an earlier report left."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from bulkrna.errors import InputError
from bulkrna.files import beside, check_output, is_among, is_report, starts_with

COHORT_HEADER = "Characteristic"
_ENDINGS = ("report.html", "methods.md", "cohort_table.csv", "figures")


@dataclass(frozen=True)
class ReportFiles:
    """The page, the methods, the cohort's table, and a folder of numbered figures with their numbers."""

    page: Path
    methods: Path
    cohort: Path
    figures: Path

    @classmethod
    def inside(cls, folder: str | Path) -> Self:
        return cls(*(Path(folder, ending) for ending in _ENDINGS))

    @classmethod
    def beside(cls, path: str | Path) -> Self:
        return cls(*(beside(path, ending) for ending in _ENDINGS))

    def check(self, inputs: Sequence[str], overwrite: bool) -> None:
        """Refuse, before any work is done, to replace what an earlier report did not leave."""
        if self.figures.is_file():
            raise InputError(
                f"{self.figures} is a file, where the figures' folder goes: choose another --out."
            )
        for path, is_ours in self._candidates().items():
            check_output(path, inputs, overwrite, "as an earlier report left it", is_ours)

    def remove(self, inputs: Sequence[str] = ()) -> None:
        """Remove an earlier report, which would pass for that of newer results. Users' files stay."""
        ours = [path for path, is_ours in self._candidates().items() if path.is_file() and is_ours(path)]
        for path in ours:
            if not is_among(path, inputs):
                path.unlink()
        if ours and self.figures.is_dir() and not any(self.figures.iterdir()):
            self.figures.rmdir()

    def _candidates(self) -> dict[Path, Callable[[Path], bool]]:
        return {
            self.page: is_report,
            self.methods: _is_signed,
            self.cohort: starts_with(f"(Report,)?{COHORT_HEADER},All samples"),
            **dict.fromkeys(self.figures.glob("figure-[0-9][0-9]*.svg"), _is_signed),
            **dict.fromkeys(self.figures.glob("figure-[0-9][0-9]*.csv"), partial(_is_signed, suffix=".svg")),
        }


def signed(text: str) -> str:
    """End Markdown or SVG with its digest. Once someone edits the file, it is theirs and is not replaced."""
    return f"{text}\n<!-- bulkrna {hashlib.sha256(text.encode()).hexdigest()[:16]} -->\n"


def _is_signed(path: Path, suffix: str | None = None) -> bool:
    path = path.with_suffix(suffix or path.suffix)
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    return text == signed(text.rpartition("\n<!-- bulkrna ")[0])
