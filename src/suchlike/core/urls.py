"""URLs of databases and object stores, which may hold a password that nothing may show."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from suchlike.core.errors import InputError

_SERVICES = {
    "postgresql": "PostgreSQL",
    "postgres": "PostgreSQL",
    "mysql": "MySQL",
    "mariadb": "MySQL",
    "redis": "Redis",
    "rediss": "Redis",
    "s3": "S3",
    "s3a": "S3",
}
# People paste passwords unescaped, so one runs to the last "@", unless it is a port and a path
# with an "@" among the parameters after it. A Path keeps only one of the two slashes.
_LOGIN = r"(?P<user>[^:/?]*):(?!\d+/[^@]*\?[^@]*=)(?P<password>.*)@"
_URL = re.compile(
    rf"(?s)(?P<scheme>[A-Za-z]\w+)(?:\+\w+)?:(?://|/(?=[^/]*:.*@))(?:{_LOGIN})?(?P<rest>.*)"
)
_PASSWORD_PARAMETER = re.compile(r"(?<=[?&])password=([^&]*)&?")
_PASSWORD_IN_TEXT = re.compile(r"(\w:/+[^:/\s]*:)\S+(?=@)|(password=)\S+")


@dataclass(frozen=True)
class Url:
    """A URL with its password taken out, so that a driver's messages cannot quote it."""

    scheme: str
    address: str
    password: str | None = field(repr=False)

    @property
    def service(self) -> str | None:
        return _SERVICES.get(self.scheme)

    def __str__(self) -> str:
        return self.address.partition("?")[0]  # parameters may hold other secrets


def as_url(place: object) -> Url | None:
    """None for a path, a frame or anything else that is not a URL."""
    if not (isinstance(place, str) or hasattr(place, "__fspath__")):
        return None
    if not (parts := _URL.fullmatch(str(place))):
        return None
    scheme, password, rest = parts["scheme"].lower(), parts["password"], parts["rest"]
    if parameter := _PASSWORD_PARAMETER.search(rest):
        password, rest = parameter[1], _PASSWORD_PARAMETER.sub("", rest).rstrip("?&")
    user = parts["user"].replace("@", "%40") + "@" if parts["user"] else ""
    return Url(scheme, f"{scheme}://{user}{rest}", unquote(password) if password else None)


def shown(place: object) -> str:
    """A path or a URL as a message may name it."""
    return str(as_url(place) or place)


def hide_passwords(message: str) -> str:
    """For a message that quotes an argument, which may be a URL given in the wrong place."""
    return _PASSWORD_IN_TEXT.sub(r"\1\2***", message)


def unsupported(url: Url, verb: str, schemes: str) -> InputError:
    return InputError(
        f"Cannot {verb} {url}. Give a {schemes} URL, or the path of a file, such as shop.db."
    )
