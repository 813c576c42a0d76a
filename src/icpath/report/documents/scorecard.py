"""A credit modeller's document."""

from icpath.report.documents.general import Document


class ScorecardDocument(Document):
    pass
