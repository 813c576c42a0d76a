"""Edits of whole features."""

from dataclasses import KW_ONLY, dataclass, replace

from icpath.editing.edits import noted
from icpath.model.additive import AdditiveModel


@dataclass(frozen=True)
class DropFeature:
    """Remove every term that uses a feature."""

    feature: str
    _: KW_ONLY
    reason: str = ""

    def _apply(self, model: AdditiveModel) -> AdditiveModel:
        if self.feature not in model.by_name and any(self.feature in each.features for each in model.left_out):
            return noted(model, f"Dropped {self.feature}, which had no line.", self.reason)
        name = model.feature(self.feature).name
        terms = tuple(term for term in model.terms if name not in term.features)
        features = tuple(each for each in model.features if any(each.name in term.features for term in terms))
        pins = tuple(pin for pin in model.pins if any(pin.feature == each.name for each in features))
        return noted(replace(model, terms=terms, features=features, pins=pins), f"Dropped {name}.", self.reason)
