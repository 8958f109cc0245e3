"""What other plugins may use of this one."""

from .bundle_set import BundleSet
from .bundles import why_not_alone
from .filters import selects
from .folders import BUNDLE_ID

__all__ = ["BUNDLE_ID", "BundleSet", "selects", "why_not_alone"]
