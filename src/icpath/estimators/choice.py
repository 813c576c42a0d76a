"""Which estimator is the face of a kind of fit."""

from typing import Any

from icpath.estimators.linear import ICPLinearClassifier, ICPLinearRegressor
from icpath.estimators.rules import ICPRuleClassifier, ICPRuleRegressor
from icpath.estimators.survival import ICPRuleSurvival
from icpath.fitting.options import Options

_ESTIMATORS = (ICPRuleClassifier, ICPRuleRegressor, ICPRuleSurvival, ICPLinearClassifier, ICPLinearRegressor)


def estimator_for(kind: type[Options]) -> Any:
    return next(each for each in _ESTIMATORS if issubclass(each, kind))
