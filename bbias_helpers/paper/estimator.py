"""scikit-learn's `get_params` and `set_params`, written here because importing scikit-learn is slow."""

import inspect
from typing import Any, Self

from ..tables import DataError, some


class Estimator:
    """A subclass stores each argument of its constructor under the same name, so `sklearn.clone` works."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments, by name. scikit-learn passes `deep`, which has no effect."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's arguments. They are checked as it checks them."""
        current = self.get_params()
        unknown = params.keys() - current
        if unknown:
            raise DataError(f"There is no setting {some(unknown)}. Choose from {some(current, 9)}.")
        checked = type(self)(**current | params)
        vars(self).update(checked.get_params())
        return self
