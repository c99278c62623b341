"""Arrays and a manifest in one file, and writes that either finish or change nothing."""

from suchlike.core.storage.archive import FORMAT, Archive, Array, is_archive
from suchlike.core.storage.atomic import check_writable, replacing
from suchlike.core.storage.texts import Texts, pack_texts

__all__ = [
    "FORMAT",
    "Archive",
    "Array",
    "Texts",
    "check_writable",
    "is_archive",
    "pack_texts",
    "replacing",
]
