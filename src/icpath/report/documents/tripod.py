"""Which items of TRIPOD+AI (Collins and others, BMJ 2024;385:e078378) a clinical document answers."""

from icpath.report.evidence import ReportEvidence
from icpath.review.results import Section

_FOR_AUTHORS = (
    "Only the authors can answer the rest: title and abstract (1, 2); background and aims (3, 4); sources and dates of "
    "the data (5); setting, eligibility and treatments (6); preparation of the data (7); how the outcome (8) and the "
    "predictors (9) were defined, chosen and assessed; how the data were divided (12a); the approach to fairness (14); "
    "how the samples' settings and definitions differ (16); ethics (17); funding, interests, protocol, registration "
    "and sharing (18); involvement of patients and the public (19); the flow of participants (20a); interpretation, "
    "limitations and use in care (25 to 27)."
)


def _where(is_answered: object, place: str, otherwise: str = "Not answered") -> str:
    return place if is_answered else otherwise


def tripod_section(evidence: ReportEvidence) -> Section:
    model, validation = evidence.model, evidence.options.validation
    has_sites = validation and validation.by_site is not None
    size = "Sample size, after the fact. How the size was arrived at is for the authors."
    methods = _where(validation, "Methods; Internal validation", "Methods. No resampling was done.")
    performance = _where(evidence.options.by, "The samples; Subgroups", "The samples. No subgroups were examined.")
    weighted = "The classes were weighted. Why, and any recalibration, is for the authors."
    changes = "Changes since the fit list any. The samples have the performance after them."
    comparison = _where(evidence.development and evidence.samples[1:], "Participants")
    answers = [
        ("10", "Size of the study", _where(evidence.sample_size, size)),
        ("11", "Missing values", "Participants; The model. Any exclusion or imputation beforehand is for the authors."),
        ("12b", "Form of each predictor", "The model"),
        ("12c", "Building and internal validation", _where(not model.options.was_imported, methods)),
        ("12d,\N{NO-BREAK SPACE}23b", "Differences between centres", _where(has_sites, "Internal validation")),
        ("12e", "Measures of performance", "The samples; Calibration; Clinical usefulness"),
        ("12f, 24", "Updating", _where(model.changes, changes, "No change is recorded.")),
        ("12g, 22", "The full model, and how it predicts", "The model"),
        ("13", "Class imbalance", _where(model.options.class_weight, weighted, "No class weights are recorded.")),
        (
            "15",
            "Output and thresholds",
            "The model; Clinical usefulness. Why a threshold is chosen is for the authors.",
        ),
        ("20b", "Characteristics of participants", "Participants"),
        ("20c", "Evaluation data beside development data", comparison),
        ("21", "Participants and events in each analysis", "The samples"),
        ("23a", "Performance, with intervals", performance),
    ]
    rows = [dict(zip(("item", "topic", "where"), each, strict=True)) for each in answers]
    return Section("What this document answers of TRIPOD+AI (2024)", rows, _FOR_AUTHORS)
