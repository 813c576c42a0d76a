"""``icpath refit``."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Option

from icpath.cli import flags
from icpath.cli.help_pages import headings
from icpath.cli.printing import check_output, hand_over, say_changes
from icpath.errors import InputError
from icpath.tables.files.options import ReadOptions

Texts = list[str] | None


class EditFlags(NamedTuple):
    """One for each kind of edit."""

    drop_feature: Annotated[Texts, Option(metavar="FEATURE", help="Take a feature out of the model.")] = None
    add_feature: Annotated[
        Texts, Option(metavar="COLUMN", help="Bring a column in, with the cuts or groups that add most.")
    ] = None
    directions: Annotated[
        Texts, Option(metavar="FEATURE=WORD", help="A new direction, such as increasing, valley or free.")
    ] = None
    cuts: Annotated[
        Texts, Option(metavar="FEATURE=A,B,...", help="A feature's whole list of cuts, or of knots if it has ramps.")
    ] = None
    remove_cut: Annotated[
        Texts, Option(metavar="FEATURE:AT", help="Merge the bands beside a cut, or remove a knot.")
    ] = None
    move_cut: Annotated[Texts, Option(metavar="FEATURE:OLD=NEW", help="Move a cut or a knot.")] = None
    add_cut: Annotated[
        Texts, Option(metavar="FEATURE:AT", help="Add a cut, or to a convex or concave feature a knot.")
    ] = None
    regroup: Annotated[Texts, Option(metavar="FEATURE=A,B,...", help="Make these levels, or missing, one line.")] = None
    pin: Annotated[
        Texts,
        Option(
            metavar="FEATURE:AT=VALUE",
            help="Hold the line that AT, or missing, is on at a score, multiplier or points. "
            "On a ramp, hold the value at AT. The value none unpins it.",
        ),
    ] = None
    reselect: Annotated[
        Texts, Option(metavar="COLUMN", help="Search these columns, or all, again. Other features go, unless edited.")
    ] = None
    favour: Annotated[
        Texts,
        Option(
            metavar="FEATURE:LOW..HIGH",
            help="Let no value in this range score worse than one outside. 'age:62..' has no upper end.",
        ),
    ] = None
    max_step: Annotated[
        Texts, Option(metavar="[FEATURE=]VALUE", help="The largest step between neighbouring bands.")
    ] = None
    min_share: Annotated[
        Texts,
        Option(
            metavar="[FEATURE=]ROWS[,EVENTS]",
            help="The least share of the rows, and of the events, on any line, such as 0.05.",
        ),
    ] = None
    max_gap: Annotated[
        Texts, Option(metavar="COLUMN=VALUE", help="The largest gap between groups' mean scores. none lifts it.")
    ] = None
    collar: Annotated[
        Texts,
        Option(
            metavar="LOW..HIGH",
            help="Hold every row's whole multiplier, score or points in this range, and keep the total. "
            "'..1.15' has no low end, and none lifts it.",
        ),
    ] = None


@headings(edits="Edits", label="What an edit refers to")
def refit(
    *,
    model_path: flags.Model,
    data: flags.Data,
    output: flags.Output = None,
    freeze: Annotated[bool, Option("--freeze", help="Fit only the lines that the edits change.")] = False,
    reason: Annotated[str, Option(metavar="TEXT", help="Why, to be recorded with the edits.")] = "",
    max_rules: flags.MaxRules = None,
    holdout: Annotated[
        float,
        Option(
            metavar="SHARE",
            help="Keep this share of DATA out of the refit: the same rows as 'icpath fit' and 'icpath edit' do.",
            show_default=False,
        ),
    ] = 0.0,
    labels: flags.Labels,
    as_json: flags.AsJson = False,
    edits: Annotated[
        Path | None, Option(metavar="FILE", help="Edits to replay first, as 'icpath export --to edits' writes them.")
    ] = None,
    given: EditFlags,
    label: flags.Label = None,
    adverse: Annotated[
        str | None, Option(metavar="END", help="For --favour, the bad end of the score or points: high or low.")
    ] = None,
    reading: ReadOptions,
) -> None:
    """Edit a model's lines and refit its values, or only refit them on new rows.

    The flags for edits are repeatable, and act in the order listed here.
    """
    from icpath.cli.commands.edit_flags import FlagReader, possible_columns
    from icpath.cli.inputs import read_outcomes
    from icpath.editing.edits.files import RefitCall, read_steps
    from icpath.editing.edits.new_columns import with_formats
    from icpath.editing.edits.reselection import Reselect
    from icpath.editing.held_out import held_out_rows
    from icpath.editing.refit import refitting
    from icpath.rule_model import RuleModel, load, unwrap

    if label is not None and not (given.pin or given.add_cut):
        raise InputError("--label applies only to --pin and --add-cut.")
    if adverse is not None and not given.favour:
        raise InputError("--adverse applies only to --favour.")
    check_output(output, model_path, data, edits)
    texts = {flags.spelling(name): own or [] for name, own in given._asdict().items()}
    model = old = load(model_path)
    filed = [edit for step in (read_steps(edits, RefitCall()) if edits else ()) for edit in step.changes]
    wanted = [*(name for edit in filed for name in edit._columns if isinstance(name, str)), *possible_columns(texts)]
    if given.reselect or any(isinstance(edit, Reselect) for edit in filed):
        wanted += unwrap(model).searched_columns
    rows = read_outcomes([model], data, reading, labels, wanted)
    frame, y, weight = rows.labelled()
    frame = frame.filter(~held_out_rows(frame, holdout, unwrap(model)))

    options: dict[str, Any] = {"freeze": freeze, "sample_weight": weight, "reason": reason, "max_rules": max_rules}
    if edits:
        model = refitting.refit(model, frame, y, changes=edits, **options)
    if any(given) or not edits:
        changes = list(FlagReader(unwrap(model), frame, texts).edits(label, adverse))
        model = refitting.refit(model, frame, y, changes=changes, **options)

    say_changes(old, model)
    hand_over(RuleModel(with_formats(unwrap(model), rows.formats)), output, as_json)
