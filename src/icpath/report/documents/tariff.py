"""An actuary's document."""

from icpath.report.documents.general import Document


class TariffDocument(Document):
    pass
