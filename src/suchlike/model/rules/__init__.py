"""A shop's rules for its lists: how they are written, and what they do to one list."""

from typing import TYPE_CHECKING

from suchlike.core.lazy import lazy_exports

if TYPE_CHECKING:
    from suchlike.model.rules.compiled import CompiledRules as CompiledRules
    from suchlike.model.rules.rules import RuleKeywords as RuleKeywords
    from suchlike.model.rules.rules import Rules as Rules
else:  # The command imports a part of this package for its help, which must not load NumPy.
    __all__, __getattr__ = lazy_exports(
        __name__, {"compiled": ["CompiledRules"], "rules": ["RuleKeywords", "Rules"]}
    )
