"""What other built-in plugins use of this one. It has no `__all__`: it is not public."""

from .bundle_set import BundleSet as BundleSet
from .bundles import why_not_alone as why_not_alone
from .filters import selects as selects
from .folders import BUNDLE_ID as BUNDLE_ID
