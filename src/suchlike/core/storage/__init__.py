"""Arrays and a manifest in one file, and writes that either finish or change nothing."""

from typing import TYPE_CHECKING

from suchlike.core.lazy import lazy_exports

if TYPE_CHECKING:
    from suchlike.core.storage.archive import FORMAT as FORMAT
    from suchlike.core.storage.archive import Archive as Archive
    from suchlike.core.storage.archive import Array as Array
    from suchlike.core.storage.archive import is_archive as is_archive
    from suchlike.core.storage.atomic import check_writable as check_writable
    from suchlike.core.storage.atomic import replacing as replacing
    from suchlike.core.storage.texts import Texts as Texts
    from suchlike.core.storage.texts import pack_texts as pack_texts
else:  # The command imports a part of this package for its help, which must not load NumPy.
    __all__, __getattr__ = lazy_exports(
        __name__,
        {
            "archive": ["FORMAT", "Archive", "Array", "is_archive"],
            "atomic": ["check_writable", "replacing"],
            "texts": ["Texts", "pack_texts"],
        },
    )
