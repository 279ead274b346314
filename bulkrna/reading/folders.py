"""The files in a folder, or in a tar or zip archive."""

import logging
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bulkrna.errors import InputError, some
from bulkrna.reading.files import File, choose_part

logger = logging.getLogger(__name__)

MOST_UNPACKED_BYTES, MOST_UNPACKED_FILES = 20 * 10**9, 100_000

# Programs leave logs and transcript tables beside their gene counts. The first ending present is read.
_PROGRAM_FILES = (
    "star_gene_counts.tsv",
    "readspergene.out.tab",
    "genes.results",
    "quant.genes.sf",
    "quant.sf",
    "abundance.tsv",
    "genes.fpkm_tracking",
    "gene_abund.tab",
    "data_mrna_seq_v2_rsem.txt",
    ".rcc",
)
_TABLES = (".txt", ".tsv", ".csv", ".tab", ".counts", ".count", ".htseq", ".gct", ".sf", ".fpkm_tracking")
_TABLES_AND_BOOKS = (*_TABLES, ".xlsx", ".xls", ".h5ad", ".parquet")
_NOT_A_TABLE = re.compile(r"readme.*|manifest.*|licen[cs]e.*|annotations\.txt|md5.*|filelist.*|~\$.*|gpl\d.*")
_SHEET = re.compile(r".*(sample_?sheet|metadata|series_matrix|clinical|\.sdrf).*|samples\..*")


@contextmanager
def unpacked(archive: File) -> Iterator[list[File]]:
    """Unpack an archive's plain files into a folder that lasts while they are read, and list them."""
    with tempfile.TemporaryDirectory() as scratch:
        if archive.plain_name.endswith(".zip"):
            with zipfile.ZipFile(archive.path) as packed:
                if any(member.flag_bits & 1 for member in packed.infolist()):
                    raise InputError(f"{archive.name}: needs a password; unpack it first.")
                _check_size(archive, (member.file_size for member in packed.infolist()), scratch)
                packed.extractall(scratch)
        else:
            with tarfile.open(archive.path) as tar:
                _check_size(archive, (member.size for member in tar), scratch)
                tar.extractall(scratch, [member for member in tar if member.isfile()], filter="data")
        if not (files := list_files(File(Path(scratch), archive.name))):
            raise InputError(f"{archive.name}: holds no files; check that it is the right archive.")
        yield files


def list_files(folder: File) -> list[File]:
    """List a folder's files at any depth, in the order of their names, leaving out the hidden."""
    paths = [path.relative_to(folder.path) for path in sorted(folder.path.rglob("*")) if path.is_file()]
    visible = [path for path in paths if not any(part.startswith(".") for part in path.parts)]
    return [File(folder.path / path, str(folder.name / path)) for path in visible]


def expression_files(folder: File, files: list[File], skipping: Iterable[Path]) -> list[File]:
    """Choose the expression tables among a folder's or an archive's files."""
    if folder.part is not None:
        return [_choose(folder, files, [])]
    skipped = {path.resolve() for path in skipping}
    files = [file for file in files if file.path.resolve() not in skipped]
    likely = [
        file for file in files if not (_NOT_A_TABLE.fullmatch(n := file.plain_name) or _SHEET.fullmatch(n))
    ]
    for endings in (*_PROGRAM_FILES, _TABLES_AND_BOOKS, (".rds", ".rda", ".rdata")):
        if found := [file for file in likely if file.plain_name.endswith(endings)]:
            if unread := {file.path.name for file in {*files} - {*found}}:
                logger.info("%s: passed over %s.", folder.name, some(sorted(unread), 3))
            return found
    reasons = (f"{file.path.name} {reason}" for file in likely if (reason := file.why_unread()))
    advice = next(reasons, "give the folder of per-sample files, or the files")
    raise InputError(f"{folder.name}: holds no expression tables; {advice}.")


def sheet_file(archive: File, files: list[File]) -> File:
    """Choose the sample sheet among an archive's files."""
    tables = [file for file in files if file.plain_name.endswith(_TABLES_AND_BOOKS)]
    tables = [file for file in tables if not _NOT_A_TABLE.fullmatch(file.plain_name)]
    return _choose(archive, files, [file for file in tables if _SHEET.fullmatch(file.plain_name)] or tables)


def _choose(archive: File, files: list[File], fitting: list[File]) -> File:
    members = {str(Path(file.name).relative_to(archive.name)): file for file in files}
    likely = [name for name, file in members.items() if file in fitting]
    return members[choose_part(archive, "files", list(members), likely)]


def _check_size(archive: File, sizes: Iterable[int], scratch: str) -> None:
    most, total = min(MOST_UNPACKED_BYTES, shutil.disk_usage(scratch).free), 0
    for count, size in enumerate(sizes, start=1):
        total += size
        if total > most or count > MOST_UNPACKED_FILES:
            raise InputError(
                f"{archive.name}: unpacks to over {most / 1e9:.3g} GB or {MOST_UNPACKED_FILES:,} files, "
                "which is the limit; unpack it yourself and give the folder."
            )
