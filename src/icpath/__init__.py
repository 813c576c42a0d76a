"""Small models that agree with what you know: the ICP optimizer and its rule ensemble.

The names exported here are the whole public interface. The modules beneath are not part of it.
"""

import importlib
import typing

from icpath.version import __version__ as __version__

# Names are imported when first used, so that loading and scoring a model needs no scikit-learn.
_HOMES = {
    "errors": ["ConstraintError", "DataWarning", "InputError"],
    "estimators.linear": ["ICPLinearClassifier", "ICPLinearRegressor"],
    "editing.edits.collar": ["Collar"],
    "editing.edits.cuts": ["AddCut", "MoveCut", "RemoveCut", "SetCuts"],
    "editing.edits.features": ["AddFeature", "DropFeature", "SetDirection"],
    "editing.edits.gaps": ["MaxGap"],
    "editing.edits.reselection": ["Reselect"],
    "editing.edits.groups": ["Regroup"],
    "editing.edits.line_limits": ["Favour", "MaxStep", "MinShare"],
    "editing.edits.pins": ["Pin"],
    "editing.points.rounding": ["bedside_score", "scorecard"],
    "editing.premium": ["premium"],
    "editing.recalibration": ["recalibrate"],
    "editing.refit.refitting": ["refit"],
    "estimators.rules": ["ICPRuleClassifier", "ICPRuleRegressor"],
    "estimators.survival": ["ICPRuleSurvival"],
    "export.formats": ["export_model"],
    "importing.tables": ["import_table"],
    "model.conditions": ["Condition"],
    "model.ramps": ["Ramp"],
    "model.terms": ["Rule"],
    "rule_model": ["RuleModel", "load"],
    "review.alternatives.searching": ["Alternatives", "alternatives"],
    "review.audit.auditing": ["Audit", "audit"],
    "review.characteristics.analysis": ["Characteristics", "characteristics"],
    "review.compare.comparing": ["Comparison", "compare"],
    "review.monitor.monitoring": ["Monitoring", "monitor"],
    "review.validate.validation": ["Validation", "validate"],
    "report.page": ["write_report"],
    "report.drawing.plots": [
        "plot_calibration",
        "plot_descent",
        "plot_feature",
        "plot_roc",
        "plot_sizes",
        "plot_survival",
        "plot_waterfall",
    ],
    "solver.constraints": ["Constraint"],
    "solver.declared": ["Bounds", "LinearConstraint", "OrderByStrength", "Ordering", "Signs"],
    "solver.limits": ["MaxColumns", "MaxGroups", "MaxL1", "MaxL2"],
    "solver.linear": ["solve"],
    "solver.solution": ["Solution", "Step"],
    "solver.settings": ["ICP"],
    "tables.files.reader": ["read_table"],
}
_MODULE_OF = {name: module for module, names in _HOMES.items() for name in names}

if typing.TYPE_CHECKING:
    from icpath.editing.edits.collar import Collar as Collar
    from icpath.editing.edits.cuts import (
        AddCut as AddCut,
        MoveCut as MoveCut,
        RemoveCut as RemoveCut,
        SetCuts as SetCuts,
    )
    from icpath.editing.edits.features import (
        AddFeature as AddFeature,
        DropFeature as DropFeature,
        SetDirection as SetDirection,
    )
    from icpath.editing.edits.gaps import MaxGap as MaxGap
    from icpath.editing.edits.groups import Regroup as Regroup
    from icpath.editing.edits.line_limits import Favour as Favour, MaxStep as MaxStep, MinShare as MinShare
    from icpath.editing.edits.pins import Pin as Pin
    from icpath.editing.edits.reselection import Reselect as Reselect
    from icpath.editing.points.rounding import bedside_score as bedside_score, scorecard as scorecard
    from icpath.editing.premium import premium as premium
    from icpath.editing.recalibration import recalibrate as recalibrate
    from icpath.editing.refit.refitting import refit as refit
    from icpath.errors import ConstraintError as ConstraintError, DataWarning as DataWarning, InputError as InputError
    from icpath.estimators.linear import (
        ICPLinearClassifier as ICPLinearClassifier,
        ICPLinearRegressor as ICPLinearRegressor,
    )
    from icpath.estimators.rules import ICPRuleClassifier as ICPRuleClassifier, ICPRuleRegressor as ICPRuleRegressor
    from icpath.estimators.survival import ICPRuleSurvival as ICPRuleSurvival
    from icpath.export.formats import export_model as export_model
    from icpath.importing.tables import import_table as import_table
    from icpath.model.conditions import Condition as Condition
    from icpath.model.ramps import Ramp as Ramp
    from icpath.model.terms import Rule as Rule
    from icpath.report.drawing.plots import (
        plot_calibration as plot_calibration,
        plot_descent as plot_descent,
        plot_feature as plot_feature,
        plot_roc as plot_roc,
        plot_sizes as plot_sizes,
        plot_survival as plot_survival,
        plot_waterfall as plot_waterfall,
    )
    from icpath.report.page import write_report as write_report
    from icpath.review.alternatives.searching import Alternatives as Alternatives, alternatives as alternatives
    from icpath.review.audit.auditing import Audit as Audit, audit as audit
    from icpath.review.characteristics.analysis import (
        Characteristics as Characteristics,
        characteristics as characteristics,
    )
    from icpath.review.compare.comparing import Comparison as Comparison, compare as compare
    from icpath.review.monitor.monitoring import Monitoring as Monitoring, monitor as monitor
    from icpath.review.validate.validation import Validation as Validation, validate as validate
    from icpath.rule_model import RuleModel as RuleModel, load as load
    from icpath.solver.constraints import Constraint as Constraint
    from icpath.solver.declared import (
        Bounds as Bounds,
        LinearConstraint as LinearConstraint,
        OrderByStrength as OrderByStrength,
        Ordering as Ordering,
        Signs as Signs,
    )
    from icpath.solver.limits import MaxColumns as MaxColumns, MaxGroups as MaxGroups, MaxL1 as MaxL1, MaxL2 as MaxL2
    from icpath.solver.linear import solve as solve
    from icpath.solver.settings import ICP as ICP
    from icpath.solver.solution import Solution as Solution, Step as Step
    from icpath.tables.files.reader import read_table as read_table
else:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name):
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'icpath' has no attribute {name!r}")
        return getattr(importlib.import_module(f"icpath.{_MODULE_OF[name]}"), name)

    def __dir__():
        return [*__all__, "__version__"]
