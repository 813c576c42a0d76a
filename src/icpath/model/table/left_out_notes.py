"""The sentences below a table that say why it lacks a column, or a step of one."""

from icpath.errors import listed
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text
from icpath.model.records import HELD_BACK, OVER_BUDGET, WRONG_SIGN, Effect, LeftOut
from icpath.model.survival import hazard_name
from icpath.model.table.figures import multiplier

_MOST_NAMED = 12


def left_out_notes(model: AdditiveModel, *, with_advice: bool = True) -> list[str]:
    """What more lines would do is only known of the model as it was fitted, so an edited one does not say."""
    is_as_fitted, found = not any(change.step for change in model.changes), []
    once_used = {*model.names, *(each.name for each in model.limits.former)}
    for each in model.left_out:
        unused = [name for name in each.features if name not in once_used]
        is_of_then = not is_as_fitted and each.reason in (OVER_BUDGET, HELD_BACK)
        start = "Left out of the first fit" if is_of_then else "Left out"
        sentences = [f"{start}, {each.reason}: {listed(unused, _MOST_NAMED)}."] if unused else []
        if with_advice and is_as_fitted and each.reason == WRONG_SIGN:
            sentences += _sign_sentences(model, each)
        if with_advice and is_as_fitted and each.more_rules:
            sentences.append(_budget_sentence(model, each))
        if sentences:
            found.append(" ".join(sentences))
    return found


def _sign_sentences(model: AdditiveModel, left_out: LeftOut) -> list[str]:
    sentences = []
    if in_use := [name for name in left_out.features if name in model.by_name]:
        sentences.append(f"A sign forbids a clear step of {listed(in_use, _MOST_NAMED)}.")
    if effects := "; ".join(_effect_text(model, effect) for effect in left_out.effects):
        sentences.append(f"Beside the lines above, {effects}.")
    first = left_out.effects[0].feature if left_out.effects else left_out.features[0]
    options = f"directions={{{first!r}: 'free'}}"
    if first not in model.by_name:  # it may show too little by itself to pass the screen
        return [*sentences, f"To let it in, give {options} and include=[{first!r}] (--directions, --include)."]
    return [*sentences, f"To allow that, give {options} (--directions)."]


def _effect_text(model: AdditiveModel, effect: Effect) -> str:
    link, ratio = model.target.link, _roughly(multiplier(effect.score))
    whose = "" if effect.label is None else f" for {level_text(effect.label)}"
    if link.gives_probabilities:
        return f"{effect.text} has an odds ratio{whose} of about {ratio:g}"
    if link.multiplies:
        noun = f"{hazard_name(model)} ratio" if model.baselines else "multiplier"
        return f"{effect.text} has a {noun} of about {ratio:g}"
    return f"{effect.text} adds about {_roughly(effect.score):+g}{whose}"


def _roughly(value: float) -> float:
    return float(f"{value:.2g}")


def _budget_sentence(model: AdditiveModel, left_out: LeftOut) -> str:
    limits, reached = model.limits, []
    if limits.max_rules == max(part.size for part in model.parts):
        reached.append(f"max_rules={limits.max_rules}")
    if limits.max_features == len(model.features):
        reached.append(f"max_features={limits.max_features}")
    budget = f"the budget ({', '.join(reached)})" if reached else "the budget"
    rules = "rule" if left_out.more_rules == 1 else f"{left_out.more_rules} rules"
    share = f"about {left_out.gain:.0%}" if left_out.gain >= 0.01 else "under 1%"
    return f"Past {budget}, the next {rules} would add {share} to what the model explains."
