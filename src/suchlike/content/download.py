"""Downloads a catalogue's images politely, and within a bounded time."""

import string
import threading
import time
from collections import defaultdict
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPException, InvalidURL, responses
from importlib.metadata import version
from urllib.error import HTTPError, URLError
from urllib.parse import quote, urlsplit
from urllib.request import Request, urlopen

REQUEST_SECONDS = 20.0  # for one request, from looking up its host to its last byte
HOST_SECONDS = 70.0  # of waiting for a host in vain; Retry-After often asks for 60
SECONDS_PER_LINK = 1.0  # all downloads together get this much, on top of HOST_SECONDS
_ATTEMPTS = 5
_BUSY = (429, 503)
_HEADERS = {"User-Agent": f"suchlike/{version('suchlike')}", "Accept": "image/*"}


class DownloadError(Exception):
    """The message is the cause, in a few words."""


@dataclass
class _Host:
    resume_at: float = 0.0  # the end of its last failure, and of the pause that it asked for
    lost_seconds: float = 0.0  # in timeouts and pauses, since it last answered
    cause: str = ""  # of its last failure
    retrying: threading.Lock = field(default_factory=threading.Lock)

    def failed(self, error: Exception, start: float, pause: float = 0.0) -> None:
        end = max(self.resume_at, time.monotonic() + pause)
        self.lost_seconds += end - max(start, self.resume_at)  # overlaps count once
        self.resume_at, self.cause = end, _cause(error)

    def wait(self) -> None:
        while max(self.lost_seconds, pause := self.resume_at - time.monotonic()) <= HOST_SECONDS:
            if pause <= 0:
                return
            time.sleep(pause)  # and look again, as the pause may have grown meanwhile
        raise DownloadError(f"{self.cause}, so the host was given up")


class Downloader:
    """Fetches a known number of links, from several threads that share what each host said."""

    def __init__(self, links: int, threads: int, max_bytes: int) -> None:
        self._hosts, self._max_bytes = defaultdict[str, _Host](_Host), max_bytes
        # Only time in `get` counts, so that a slow image model does not use it up.
        self._seconds_left = (HOST_SECONDS + SECONDS_PER_LINK * links) * threads

    def get(self, url: str) -> bytes:
        """The body, or its start if that is already over `max_bytes`."""
        if self._seconds_left <= 0:
            raise DownloadError("the time for all downloads ran out")
        start = time.monotonic()
        try:
            return self._get_with_retries(_request(url))
        except (OSError, HTTPException, ValueError) as error:
            raise DownloadError(_cause(error)) from error
        finally:
            self._seconds_left -= time.monotonic() - start

    def _get_with_retries(self, request: Request) -> bytes:
        host = self._hosts[request.host]
        for attempt in range(_ATTEMPTS):
            # Retries take turns, or the same thread might lose to the others every time.
            with host.retrying if attempt else nullcontext():
                host.wait()
                start = time.monotonic()
                try:
                    body = self._get_in_time(request)
                except TimeoutError as error:
                    host.failed(error, start)
                    raise
                except HTTPError as error:
                    if error.code not in _BUSY:
                        host.lost_seconds = 0
                        raise
                    pause = _retry_after(error.headers["Retry-After"] or "", 2**attempt / 8)
                    host.failed(error, start, pause)
                else:
                    host.lost_seconds = 0
                    return body
        raise DownloadError(host.cause)

    def _get_in_time(self, request: Request) -> bytes:
        """Wait for a thread, since a socket's timeout bounds neither DNS nor a slow trickle."""
        result, deadline = Future[bytes](), time.monotonic() + REQUEST_SECONDS

        def fetch() -> None:
            try:
                result.set_result(_read(request, deadline, self._max_bytes))
            except Exception as error:
                if isinstance(error, HTTPError):
                    error.close()
                elif isinstance(error, URLError) and isinstance(error.reason, OSError):
                    error = error.reason
                result.set_exception(error)

        threading.Thread(target=fetch, daemon=True).start()
        return result.result(REQUEST_SECONDS)


def _request(url: str) -> Request:
    """Quote what a browser would, and leave what is already quoted."""
    parts = urlsplit(url)
    url = parts._replace(netloc=parts.netloc.encode("idna").decode()).geturl()
    return Request(quote(url, safe=string.punctuation), headers=_HEADERS)


def _read(request: Request, deadline: float, max_bytes: int) -> bytes:
    body = bytearray()
    with urlopen(request, timeout=REQUEST_SECONDS) as reply:
        while len(body) <= max_bytes and (part := reply.read1(1 << 16)):
            if time.monotonic() > deadline:
                raise TimeoutError
            body += part
        if len(body) <= max_bytes and getattr(reply, "length", None):
            raise DownloadError("the reply was cut short")
    return bytes(body)


def _retry_after(header: str, default: float) -> float:
    """The seconds to wait. The header holds either those or a date."""
    if header.strip().isdecimal():
        return float(header)
    date = parsedate_tz(header)
    return mktime_tz(date) - time.time() if date else default


def _cause(error: Exception) -> str:
    if isinstance(error, HTTPError):
        return f"HTTP {error.code} {responses.get(error.code, '')}".strip()
    if isinstance(error, TimeoutError):
        return f"no full reply within {REQUEST_SECONDS:g} s"
    if isinstance(error, OSError) and error.strerror:  # such as a refusal or a bad certificate
        return error.strerror
    if isinstance(error, (InvalidURL, URLError, ValueError)):
        return "not a valid URL"
    return "no valid HTTP reply"
