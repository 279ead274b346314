"""Reading back what the real W&B client wrote in offline mode."""

import json
import struct
from dataclasses import dataclass

from wandb.proto.wandb_internal_pb2 import Record

BLOCK, HEADER = 32768, 7


@dataclass
class OfflineRun:
    config: dict
    history: list[dict]
    summary: dict
    files: list
    outgoing: bytes
    """Every record and file that `wandb sync` would upload."""


def read_run(folder):
    """Read the one finished run under `folder`/wandb."""
    (run_file,) = folder.glob("wandb/offline-run-*/*.wandb")
    payloads = list(_payloads(run_file.read_bytes()))
    config, history, summary = {}, [], {}
    for record in map(Record.FromString, payloads):
        config |= _values(record.run.config.update) | _values(record.config.update)
        summary |= _values(record.summary.update)
        if record.HasField("history"):
            history.append(_values(record.history.item))
    files = [path for path in (run_file.parent / "files").rglob("*") if path.is_file()]
    return OfflineRun(
        config, history, summary, files, b"".join([*payloads, *(f.read_bytes() for f in files)])
    )


def _values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def _payloads(log):
    """Undo LevelDB's log format, which cuts records so that none crosses a block."""
    at, payload = HEADER, b""
    while at + HEADER <= len(log):
        if (left := -at % BLOCK) and left < HEADER:
            at += left
            continue
        _, length, kind = struct.unpack_from("<IHB", log, at)
        payload += log[at + HEADER : at + HEADER + length]
        at += HEADER + length
        if kind in (1, 4):  # a whole record, or the last piece of one
            yield payload
            payload = b""
