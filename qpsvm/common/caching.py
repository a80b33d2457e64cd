"""`cached_property` without the lock that it has in Python 3.11.

That lock is one for all instances, so threads wait on each other, and a fork can inherit it held.
"""

import functools
from typing import TYPE_CHECKING, Any


class _Unlocked(functools.cached_property):
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        value = instance.__dict__[self.attrname] = self.func(instance)
        return value


if TYPE_CHECKING:
    cached_property = functools.cached_property
else:
    cached_property = _Unlocked
