"""What other plugins may use of this one."""

from .bundle_set import BundleSet
from .bundles import why_not_alone
from .filters import selects
from .folders import BUNDLE_ID, holds_only_bundles

__all__ = ["BUNDLE_ID", "BundleSet", "holds_only_bundles", "selects", "why_not_alone"]
