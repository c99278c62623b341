"""Arrays and a manifest in one file, and writes that either finish or change nothing."""

from suchlike.storage.archive import FORMAT, Archive, Array, is_archive
from suchlike.storage.atomic import check_writable, replacing
from suchlike.storage.texts import Texts, pack_texts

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
