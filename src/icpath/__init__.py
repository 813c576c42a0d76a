"""Small models that agree with what you know: the ICP optimizer and its rule ensemble."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "1.0.0"

# Names are imported when first used, so that loading and scoring a model needs no scikit-learn.
_HOMES = {
    "errors": ["ConstraintError", "DataWarning", "InputError"],
    "estimators.linear": ["ICPLinearClassifier", "ICPLinearRegressor"],
    "estimators.rules": ["ICPRuleClassifier", "ICPRuleRegressor"],
    "model.conditions": ["Condition", "Rule"],
    "model.files": ["load"],
    "model.rule_model": ["RuleModel"],
    "solver.constraints": [
        "Bounds",
        "Constraint",
        "MaxColumns",
        "MaxGroups",
        "MaxL1",
        "MaxL2",
        "OrderByStrength",
        "Ordering",
        "Signs",
    ],
    "solver.linear": ["solve"],
    "solver.progress": ["Solution", "Step"],
    "solver.settings": ["ICP"],
    "tables.reader": ["read_table"],
}
_MODULE_OF = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'icpath' has no attribute {name!r}")
    return getattr(importlib.import_module(f"icpath.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
