"""Which document a model gets."""

from icpath.errors import InputError, check_choice
from icpath.model.additive import AdditiveModel
from icpath.report.documents.clinical import ClinicalDocument
from icpath.report.documents.general import Document
from icpath.report.documents.scorecard.document import ScorecardDocument
from icpath.report.documents.tariff import TariffDocument
from icpath.review.tables.decisions import is_for_patients

DOCUMENTS = {"scorecard": ScorecardDocument, "tariff": TariffDocument, "clinical": ClinicalDocument}


def _suitable(model: AdditiveModel) -> list[str]:
    """The default first."""
    if model.target.loss.has_baseline:
        return ["clinical"]
    if len(model.classes) == 2 and model.target.link.gives_probabilities:
        return ["clinical", "scorecard"] if is_for_patients(model) else ["scorecard", "clinical"]
    return ["tariff"] if model.target.link.multiplies else []


def document_for(model: AdditiveModel, kind: str | None) -> type[Document]:
    suitable = _suitable(model)
    if kind is None:
        return DOCUMENTS[suitable[0]] if suitable else Document
    check_choice("kind", kind, DOCUMENTS)
    if kind not in suitable:
        cure = f"Choose {' or '.join(map(repr, suitable))}." if suitable else "Give no kind."
        raise InputError(f"A {kind} report does not suit a model under the {model.target.loss.name} loss. {cure}")
    return DOCUMENTS[kind]
