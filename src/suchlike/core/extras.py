"""Optional dependencies."""

from importlib.util import find_spec

from suchlike.core.errors import InputError


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Name the install command if any of an extra's modules is missing."""
    if not all(map(find_spec, modules)):
        raise InputError(f'{purpose} needs the {extra} extra: pip install ".[{extra}]".')
