"""What kind of file a user gave, and which part of it they mean."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

import pyarrow as pa

from bulkrna.errors import InputError, some
from bulkrna.reading.text import COMPRESSED, Text

Kind = Literal["text", "workbook", "archive", "r", "anndata", "parquet"]

_KINDS: dict[Kind, tuple[str, ...]] = {
    "workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "archive": (".tar", ".tgz", ".tar.xz", ".zip"),
    "r": (".rds", ".rda", ".rdata"),
    "anndata": (".h5ad", ".h5", ".hdf5"),
    "parquet": (".parquet", ".pq"),
}
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# What is not read, and the way to something that is.
_UNREAD = {
    (
        ".bam",
        ".sam",
        ".cram",
        ".fastq",
        ".fq",
        ".sra",
    ): "holds reads; count them with salmon or featureCounts",
    (".cel", ".idat", ".gpr", ".chp"): "is a raw array scan; give the series matrix, or normalise it in R",
    (".bw", ".bigwig", ".wig", ".bedgraph"): "is a coverage track; give a table of counts for each gene",
    (".gtf", ".gff", ".gff3"): "is an annotation; give it as --gene-table, or StringTie's -A table as DATA",
    (".soft", ".annot", ".xml"): "is not a table; give the series matrix, and a platform as --gene-table",
    (".pkl", ".pickle", ".joblib"): "is a pickle, which could run code; save the table with to_parquet",
    (".loom", ".mtx"): "is not read; load it with scanpy and save it with write_h5ad",
    (".gctx",): "is not read; convert it with cmapPy's gctx2gct",
    (".feather", ".arrow", ".npy", ".npz"): "is not read; save it from pandas with to_parquet",
    (".qs", ".qs2", ".fst"): "is not read; save the object in R with saveRDS",
    (
        ".sav",
        ".dta",
        ".sas7bdat",
        ".mat",
        ".numbers",
        ".json",
        ".pdf",
        ".docx",
    ): "is not read; export it as CSV",
    (".xz", ".7z", ".rar"): "is packed in a way that is not read; unpack it first",
}


@dataclass(frozen=True)
class File:
    """A file to read.

    Attributes:
        path: Where it is.
        name: What the user calls it, which is not its path if it came out of an archive.
        part: The worksheet, R object or archive member that they named after a `#`.
    """

    path: Path
    name: str
    part: str | None = None

    @classmethod
    def named(cls, text: str | Path) -> "File":
        """Split `book.xlsx#Counts` into the file and its part."""
        whole = Path(text).expanduser()
        path, mark, part = str(whole).rpartition("#")
        if mark and not whole.exists() and Path(path).is_file():
            return cls(Path(path), path, part)
        return cls(whole, str(whole))

    @property
    def plain_name(self) -> str:
        """The file's own name in lower case, without the ending of a compression."""
        return (self.path.stem if self.path.suffix in COMPRESSED else self.path.name).lower()

    def kind(self) -> Kind:
        """Tell the format by the name, and refuse what is not read."""
        name = self.plain_name
        kind: Kind = next((kind for kind, endings in _KINDS.items() if name.endswith(endings)), "text")
        if kind == "text" and (advice := self.why_unread()):
            raise InputError(f"{self.name}: {advice}.")
        if kind in ("anndata", "parquet") and self.path.suffix in COMPRESSED:
            raise InputError(f"{self.name}: cannot be read while it is compressed; unpack it first.")
        if name.endswith(".xls") or kind == "text":  # vendors name tab-separated text .xls
            with self.open() as stream:
                start = stream.read(100)
            if re.match(rb"\W*<(!doctype|html|\?xml|table)", start, re.IGNORECASE):
                raise InputError(
                    f"{self.name}: is a web page or XML; download the table itself, or save it as xlsx."
                )
            if start.startswith(b"\x1f\x8b"):
                raise InputError(f"{self.name}: is compressed by gzip; add .gz to its name.")
            return "workbook" if start.startswith(_WORKBOOK_STARTS) else "text"
        return kind

    def why_unread(self) -> str | None:
        return next(
            (advice for endings, advice in _UNREAD.items() if self.plain_name.endswith(endings)), None
        )

    def open(self) -> BinaryIO:
        """Open the bytes, decompressed."""
        return pa.input_stream(self.path)

    def text(self, encoding: str | None) -> Text:
        return Text(self.path, encoding, name=self.name)


def choose_part(file: File, what: str, parts: list[str], fitting: list[str]) -> str:
    """Return the part that the user named, or else the only one that fits."""
    if file.part is not None:
        exact = [part for part in parts if part == file.part]
        alike = [
            part for part in parts if file.part.casefold() in (part.casefold(), Path(part).name.casefold())
        ]
        fitting = exact or alike
    if len(fitting) != 1:
        offered = fitting or parts
        raise InputError(
            f"{file.name}: name one of the {what} {some(offered, 12)}, as in '{file.name}#{offered[0]}'."
        )
    return fitting[0]
