"""A clinical researcher's document."""

from icpath.report.documents.general import Document


class ClinicalDocument(Document):
    pass
