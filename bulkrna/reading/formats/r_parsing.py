"""R's saved objects as plain values. `rdata` parses them; nothing in them is run."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RObject, RObjectType
from rdata.parser._parser import BYTECODE_SPECIAL_SET, parse_r_object_info
from rdata.parser._xdr import ParserXDR
from scipy import sparse

from bulkrna.errors import InputError
from bulkrna.reading.files import File
from bulkrna.reading.memory import available_memory

_PACKINGS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_RAW, _PACKAGE, _BASE_NAMESPACE, _UNBOUND = 24, 248, 250, 252
_SKIPPED = RObject(parse_r_object_info(RObjectType.NIL.value), None, None)
_SECONDS_IN = {"Date": 86400, "POSIXct": 1}


class _Parser(ParserXDR):
    """Gets past the functions that a fitted DESeqDataSet or a workspace holds, where rdata 1.1 stops."""

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None
    ) -> RObject:
        if info_int is not None and RObjectType(info_int) in BYTECODE_SPECIAL_SET:
            return super().parse_R_object(reference_list, bytecode_rep_list, info_int)
        # Anything else within byte code is an ordinary object, which shares none of its state.
        flags = self.parse_int()
        if flags & 0xFF == _RAW:
            self.parse_string(self.parse_int())
            if parse_r_object_info(flags).attributes:
                self.parse_R_object(reference_list)
        elif flags == _PACKAGE:
            self.parse_int()
            self._parse_vector_value(reference_list)
            reference_list.append(_SKIPPED)
        elif flags not in (_BASE_NAMESPACE, _UNBOUND):
            self.file.seek(-4, io.SEEK_CUR)
            return super().parse_R_object(reference_list)
        return _SKIPPED


class RValue:
    """An R object, whose parts are converted only when they are asked for."""

    def __init__(self, parsed: RObject) -> None:
        self.parsed = parsed.referenced_object or parsed
        self.type = self.parsed.info.type

    @cached_property
    def attributes(self) -> "dict[str, RValue]":
        return dict(_pairs(self.parsed.attributes))

    def get(self, *path: str) -> "RValue | None":
        """Follow a path of attributes, which is how S4 objects hold their slots."""
        found: RValue | None = self
        for name in path:
            found = found.attributes.get(name) if found else None
        return found

    def names(self, *path: str) -> list[str]:
        """Return the text at the end of a path of attributes, or nothing."""
        found = self.get(*path)
        return [text or "" for text in found.strings()] if found else []

    def strings(self) -> list[str | None]:
        return [_text(item) for item in self.parsed.value] if self.type is RObjectType.STR else []

    def items(self) -> list[tuple[str, "RValue"]]:
        """Return the parts of a list or environment, with their names or else their numbers."""
        value = self.parsed.value
        if self.type is RObjectType.ENV:
            chains = [value.frame, *(value.hash_table.value or [])]
            return [pair for chain in chains for pair in _pairs(chain)]
        if self.type is not RObjectType.VEC:
            return list(_pairs(self.parsed))
        names = self.names("names") or [""] * len(value)
        return [(name or str(at + 1), RValue(value[at])) for at, name in enumerate(names)]

    def matrix(self) -> tuple[Any, list[str], list[str]] | None:
        """Return a numeric matrix with its row and column names, which may be empty."""
        slots = {name: slot.parsed.value for name, slot in self.attributes.items()}
        if "dgCMatrix" in self.names("class"):
            values = sparse.csc_matrix((slots["x"], slots["i"], slots["p"]), tuple(slots["Dim"]), np.float32)
            values.check_format()
        elif self.type in (RObjectType.INT, RObjectType.REAL) and len(slots.get("dim", ())) == 2:
            with np.errstate(invalid="ignore", over="ignore"):  # R's NA is a signalling NaN
                values = np.ma.filled(self.parsed.value.astype(np.float32), np.nan)
            values = values.reshape(slots["dim"], order="F")
        else:
            return None
        names = self.get("dimnames") or self.get("Dimnames")
        rows, columns = (
            ([n or "" for n in part.strings()] for _, part in names.items()) if names else ([], [])
        )
        return values, rows, columns

    def frame(self) -> pd.DataFrame | None:
        """Return a data frame, tibble or Bioconductor DataFrame, without its columns of lists or matrices."""
        if "data.frame" in self.names("class"):
            parts, stored = self, self.attributes["row.names"]
            # R stores the row names 1 to n as NA and the count.
            is_numbered = stored.type is RObjectType.INT and not np.ma.is_masked(stored.parsed.value)
            rows = list(map(str, stored.parsed.value)) if is_numbered else self.names("row.names")
        elif self.get("nrows") and (columns := self.get("listData")):
            parts, rows = columns, self.names("rownames")
        else:
            return None
        kept = [(name, values) for name, part in parts.items() if (values := part._column()) is not None]
        frame = pd.DataFrame(dict(enumerate(values for _, values in kept)), index=rows or None)
        return frame.set_axis([name for name, _ in kept], axis=1)

    def _column(self) -> Any:
        value, classes = self.parsed.value, self.names("class")
        if "Rle" in classes:
            return self.attributes["values"]._column().repeat(self.attributes["lengths"].parsed.value)
        if self.get("dim") or self.type.name not in ("STR", "INT", "REAL", "LGL"):
            return None
        if self.type is RObjectType.STR:
            return np.array(self.strings(), dtype=object)
        if "factor" in classes:
            return np.array([None, *self.names("levels")], dtype=object)[np.ma.filled(value, 0)]
        if self.type is RObjectType.LGL:
            return np.where(
                np.ma.getmaskarray(value), None, np.where(np.ma.filled(value, 0), "TRUE", "FALSE")
            )  # type: ignore[call-overload]
        numbers = np.ma.filled(value.astype(float), np.nan) if np.ma.is_masked(value) else np.asarray(value)
        if numbers.dtype.kind == "f":
            numbers = np.where(np.isnan(numbers), np.nan, numbers)  # R's NA is a signalling NaN
        if seconds := next((_SECONDS_IN[name] for name in classes if name in _SECONDS_IN), None):
            return pd.to_datetime(numbers * float(seconds), unit="s").astype(str).to_numpy()
        return numbers


def parse_r_file(file: File) -> dict[str, RValue]:
    """Return the objects of an .RData file by name, or the one of an .rds file under the file's name."""
    content, most = file.path.read_bytes(), available_memory() // 4
    for _ in range(2):  # GEO compresses R's compressed files again
        if opener := next((opener for start, opener in _PACKINGS.items() if content.startswith(start)), None):
            with opener(io.BytesIO(content)) as stream:
                unpacked = bytearray()
                while len(unpacked) <= most and (piece := stream.read(2**24)):
                    unpacked += piece
            content = unpacked  # type: ignore[assignment]
    if len(content) > most:
        raise InputError(
            f"{file.name}: is too large for the free memory; save fewer objects, samples or genes."
        )
    if not (start := re.match(rb"(RDX[23]\n)?X\n", content)):
        raise InputError(
            f"{file.name}: is not in R's usual format; write it with saveRDS(x, file) and no options."
        )
    parser = _Parser(
        memoryview(content)[start.end() :], expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP
    )
    try:
        top = RValue(parser.parse_all().object)
    except (NotImplementedError, RecursionError, AssertionError, KeyError) as error:
        raise InputError(
            f"{file.name}: holds an R object that cannot be read; in R, save only the matrix with "
            "saveRDS(as.matrix(counts), file), and the sample table with write.csv."
        ) from error
    return dict(top.items()) if start[1] else {file.path.stem: top}


def _pairs(chain: RObject | None) -> Iterator[tuple[str, RValue]]:
    while chain is not None and chain.info.type is RObjectType.LIST and chain.tag is not None:
        yield _text((chain.tag.referenced_object or chain.tag).value) or "", RValue(chain.value[0])
        chain = chain.value[1]


def _text(item: RObject) -> str | None:
    encoding = "latin-1" if item.info.gp & CharFlags.LATIN1 else "utf-8"
    return None if item.value is None else item.value.decode(encoding, errors="replace")
