"""Getting gzipped files from GEO: from a folder filled by hand, from the cache, or from the network."""

import gzip
import logging
import re
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import pooch
import requests

from bulkrna.errors import InputError, UnavailableError
from bulkrna.files import atomic_path

logger = logging.getLogger(__name__)

Answer = TypeVar("Answer")

_WAITS = (2, 10)
_LONGEST_WAIT = 60
_TIMEOUT = (15, 120)


class NotPublishedError(InputError):
    """The service says that it has no such file."""


class _WrongContentError(Exception):
    """What arrived is not the whole file."""


@dataclass(frozen=True)
class Downloads:
    """Where files are looked for.

    Attributes:
        by_hand: A folder of files that the user downloaded, under their own names. It is only read.
        cache: Where checked downloads are kept. By default, the user's cache folder.
        mirror: A server to ask instead of NCBI's, with the same paths.
    """

    by_hand: str | Path | None = None
    cache: str | Path | None = None
    mirror: str | None = None

    def present(self, pattern: str) -> list[Path]:
        """List the files at hand whose names, without `.gz`, fit a glob pattern."""
        if self.by_hand is not None and not Path(self.by_hand).is_dir():
            raise InputError(f"--from {self.by_hand} is not a folder: give the folder that holds the files.")
        return _files_like(Path(self.by_hand), pattern) if self.by_hand is not None else []

    def cached(self, pattern: str) -> list[Path]:
        """List the files downloaded earlier whose names fit such a pattern."""
        return _files_like(self._cache_folder, pattern)

    def file(self, url: str, name: str) -> Path:
        """Return the gzipped text file `name`, downloading and checking it if it is not at hand.

        Raises:
            NotPublishedError: If the service has no such file.
            UnavailableError: If the service cannot be reached, or keeps sending something else.
        """
        if by_hand := self.present(name.removesuffix(".gz")):
            return by_hand[0]
        path = self._cache_folder / name
        if not path.exists():
            logger.info("Downloading %s", self._address(url))
            by_browser = f"save it from a browser as {name} and pass its folder as --from"
            _with_retries(self._address(url), partial(_download, path=path), by_browser)
        return path

    def listing(self, url: str, pattern: str) -> list[str]:
        """List the file names in a folder's page that fit a regular expression.

        Raises:
            NotPublishedError: If the service has no such folder.
            UnavailableError: If the service cannot be reached, or keeps sending another page.
        """

        def read(address: str) -> list[str]:
            response = requests.get(address, timeout=_TIMEOUT)
            response.raise_for_status()
            if not (names := sorted(set(re.findall(pattern, response.text)))):
                raise _WrongContentError("the server sent a page (often a CAPTCHA) that lists no files")
            return names

        return _with_retries(
            self._address(url), read, "save its files from a browser and pass their folder as --from"
        )

    @property
    def _cache_folder(self) -> Path:
        return Path(self.cache or pooch.os_cache("bulkrna") / "geo")

    def _address(self, url: str) -> str:
        return self.mirror.rstrip("/") + url.partition(urlsplit(url).netloc)[2] if self.mirror else url


def _files_like(folder: Path, pattern: str) -> list[Path]:
    # Some browsers unpack what they download.
    found = {
        path.name.removesuffix(".gz"): path
        for ending in ("", ".gz")
        for path in folder.glob(pattern + ending)
    }
    return sorted(found.values())


def _with_retries(url: str, get: Callable[[str], Answer], way_out: str) -> Answer:
    for wait in (*_WAITS, None):
        try:
            return get(url)
        except requests.HTTPError as error:
            assert error.response is not None
            status = error.response.status_code
            if status in (400, 404, 410):
                raise NotPublishedError(f"{url} does not exist: check the accession.") from None
            problem, asked = f"the server answered {status}", error.response.headers.get("Retry-After", "")
            if wait is not None and asked.isdecimal():
                wait = min(int(asked), _LONGEST_WAIT)
        except requests.RequestException as error:
            problem = f"the connection failed ({type(error).__name__})"
        except _WrongContentError as error:
            problem = str(error)
        if wait is not None:
            logger.info("%s; trying again in %d s.", problem.capitalize(), wait)
            time.sleep(wait)
    raise UnavailableError(f"Could not download {url}: {problem}. Try later, or {way_out}.")


def _download(url: str, path: Path) -> None:
    with atomic_path(path) as scratch:
        pooch.HTTPDownloader(progressbar=True, chunk_size=2**18, timeout=_TIMEOUT)(url, str(scratch), None)
        _check(scratch)


def _check(path: Path) -> None:
    """Read a download to its end, where gzip keeps a checksum. NCBI can send a CAPTCHA page as a success."""
    try:
        with gzip.open(path) as file:
            start = file.read(100).lstrip()
            while file.read(2**22):
                pass
    except gzip.BadGzipFile as error:
        if not path.read_bytes().lstrip().startswith(b"<"):
            raise _WrongContentError("the file arrived damaged") from error
        start = b"<"
    except (EOFError, zlib.error) as error:
        raise _WrongContentError("the file arrived cut short") from error
    if not start or start.startswith(b"<"):
        raise _WrongContentError(
            "the server sent a web page (often a CAPTCHA) or nothing in place of the file"
        )
