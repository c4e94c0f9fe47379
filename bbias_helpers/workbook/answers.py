"""What the notebooks say in plain words. An `Answer` is a notebook's last word: a lead, and the rest."""

import numpy as np
import pandas as pd

from ..audit import PageEffects, PageTest, page_effects, page_test
from ..audit.wording import TOPICS
from ..experiment import curves as summarise
from ..experiment.metrics import PUBLISHED
from ..labels.held_out import ENOUGH_GOLD
from ..simulation.fitted import strength_of
from ..tables import commonest_size, count, has, is_binary
from .inputs import Inputs

Answer = tuple[str, str]
ANALYSES = {"02 page effects": "pages", "02 TPR and FPR ratios": "ratios", "03 factor graph": "factor graph"}
ANALYSES |= {"04 strategies": "strategies", "05 case study": "cases", "06 labels": "labels"}


def supported(data: Inputs) -> pd.Series:
    states = {name: data.lacks(purpose) or "Has the input it needs." for name, purpose in ANALYSES.items()}
    if data.judgments is not None and is_binary(data.judgments["label"]):
        found = page_effects(data.judgments)
        if found.verdict == "not testable":
            states["02 page effects"] = " ".join(found.findings)
    return pd.Series(states, name="state").str.replace("`", "").rename_axis("analysis")


def item_counts(items: pd.DataFrame) -> pd.Series:
    facts = {"items": len(items)} | {f"with {c}": items[c].count() for c in ("text", "gold") if c in items}
    if has(items, "gold"):
        facts |= {f"with gold {label}": n for label, n in items.groupby("gold").size().items()}
    if has(items, "group"):
        sizes = items["group"].value_counts()
        facts |= {"groups": len(sizes), "in the largest group": sizes.max()}
    return pd.Series(facts, name="number").rename_axis("items")


def loaded(rows: pd.DataFrame | None, items: pd.DataFrame) -> Answer:
    if rows is None:
        with_gold = items["gold"].count() if "gold" in items else 0
        return f"{len(items):,} items and no crowd labels.", f"{with_gold:,} have gold."
    kept, others = rows[rows["status"] == "kept"], rows["status"][rows["status"] != "kept"]
    aside = ", ".join(f"{n:,} {status}" for status, n in others.value_counts().items())
    pages = count(kept.groupby(["batch", "worker"]).ngroups, "page")
    said = f"{count(kept['worker'].nunique(), 'worker')} labelled {count(kept['item'].nunique(), 'item')}. "
    said += f"{aside} rows were set aside." if aside else "No row was set aside."
    return f"{count(len(kept), 'judgment')} on {pages}.", said


def page_test_beside(found: PageEffects, tests: dict[str, PageTest], clearest: str) -> str:
    """The page test's own explanation, and what the audit makes of it."""
    said = tests[clearest].explanation
    if len(tests) > 1 and tests[clearest].verdict != "not testable":
        said = f"Of {len(tests)} classes, each against the rest, {clearest!r} is the clearest. {said}"
    if tests[clearest].verdict in ("polarised", "quota") and {"context", "previous"} & {*found.leading}:
        said += " The effect of the page-mates can show as this too, so the verdict counts the two as one."
    return said


def ratios_beside(found: PageEffects, kind: str, ratios: pd.DataFrame) -> str:
    """How the paper's ratios square with the audit's status for this kind of effect."""
    if ratios.empty:
        return ""
    status, effect = found.effects.loc[kind, ["status", "effect"]]
    significant = status in ("found", "suspected")
    above, below = (ratios["low"] > 1).sum(), (ratios["high"] < 1).sum()
    if not above + below:
        weaker = "Each uses one class of gold items at one threshold, so they can miss what the audit shows."
        return f"No ratio is clearly different from 1. {weaker if significant else 'The audit agrees.'}"
    said = f"Of the {len(ratios)} ratios, {above} are clearly above 1 and {below} clearly below."
    if significant and (kind == "size" or (above > below) == (effect > 0)):
        return f"{said} That is the audit's {kind} effect, seen one class at a time."
    coupling = found.effects.loc["coupling", "effect"]
    if "coupling" in found.leading and (kind == "size" or (above > below) == (coupling > 0)):
        return f"{said} The audit's coupling does that too: answers that pull each other follow the page."
    if (ratios["comparison"] != "same items").any():
        return f"{said} Some compare different items, and the audit does not confirm them. Go by the audit."
    if status == "not testable":
        return f"{said} The audit could not test this on the batches that it was given."
    return (
        f"{said} The audit, which allows for making several checks, does not confirm that. Go by the audit."
    )


def strengths(estimates: dict[str, pd.DataFrame], size: int) -> tuple[float, str]:
    """The adjusted β's strength on pages of `size`, or 0 without one, and each estimate's in words."""
    on_size = {name: beta[beta["size"] == size] for name, beta in estimates.items() if len(beta)}
    found = {name: strength_of(beta) for name, beta in on_size.items() if len(beta)}
    side = {True: "a quota", False: "polarised"}
    said = [f"{name} has strength {abs(s):.2f}, toward {side[s > 0]}." for name, s in found.items()]
    return found.get("adjusted β", 0), " ".join(one[0].upper() + one[1:] for one in said)


def bias_size(judgments: pd.DataFrame, estimates: dict[str, pd.DataFrame]) -> Answer:
    if not is_binary(judgments["label"]):
        said = "The paper's β alone is no evidence of bias. Set `positive` to get the adjusted β."
        return "The size needs one class against the rest.", said
    test = page_test(judgments, sensitivity=False)
    verdict, others = test.verdict, "Notebook 02 has the verdict on all kinds of page effect."
    if verdict not in ("polarised", "quota"):
        said = f"β measures whether a worker's answers pull each other, and the page test says “{verdict}”."
        return "Read nothing into β.", f"{said} {others}"
    if "page composition" in test.not_ruled_out and {"context", "previous"} & {
        *page_effects(judgments).leading
    }:
        said = "What the page-mates are moves the answers here, and β takes any such shift for polarisation."
        return "β misreads this job.", f"{said} {others}"
    strength, sizes = strengths(estimates, commonest_size(judgments))
    strength *= 1 if verdict == "quota" else -1
    if strength <= 0:
        return f"{verdict.capitalize()}, of unclear size.", f"The adjusted β does not confirm it. {sizes}"
    odds = f"Unanimous page-mates multiply or divide an answer's odds by {np.exp(0.4 * strength):.1f}."
    lead = f"{verdict.capitalize()}, at about strength {strength:.1f}."
    return lead, f"{odds} {sizes} Go by the adjusted one."


def ranking(means: pd.DataFrame) -> str:
    """Whether the paper's order of WDA and MU holds among these `curves.averages`."""
    if not {"MU", "WDA"} <= set(means.index):
        return ""
    here, there = ((t.loc["WDA"] > t.loc["MU"])[PUBLISHED.columns].sum() for t in (means, PUBLISHED))
    holds = "holds" if here >= there else "does not hold"
    return f"WDA beats MU on {here} of 6 metrics here, and on {there} in the paper. Its ranking {holds}."


def best_strategy(curves: pd.DataFrame) -> Answer:
    means, notes = summarise.averages(curves), curves.attrs["notes"]
    if means["auc"].max() < 60:
        said = [f"The best mean AUC is {means['auc'].max():.0f}%, and chance is 50%. Try a `features_file`."]
        return "No strategy learned much.", " ".join(said + notes)
    best, *others = means["average_precision"].sort_values(ascending=False).index
    said = [f"Its mean average precision is {means.loc[best, 'average_precision']:.1f}%."]
    if others and curves["seed"].nunique() > 1:
        lead, low, high = summarise.differences(curves, others[0]).loc[best]
        said.append(f"That is {lead:.1f} points above {others[0]} (95% interval {low:z.1f} to {high:.1f}).")
        if low > 0:
            return f"{best} did best.", " ".join(said + notes)
    if others:
        said.append("Raise `n_seeds` to tell the strategies apart.")
    return f"{best} did best, but not clearly.", " ".join(said + notes)


def source_of_pairs(judgments: pd.DataFrame | None, kind: str | None) -> str:
    if judgments is None:
        return ""
    if kind is None:
        return "The audit shows no effect for a pair to illustrate, so these are the clearest disagreements."
    meaning = f" Yes means {judgments.attrs['yes']!r}." if judgments.attrs.get("yes") else ""
    return f"The pairs show the effect of {TOPICS[kind]}: it pushed the first batch toward yes.{meaning}"


def differing_labels(pairs: pd.DataFrame, kind: str | None = None) -> Answer:
    """`kind` is the page effect that the pairs were drawn from, if any."""
    if pairs.empty:
        return "No pair to show.", "No item was labelled differently in two different batches."
    differing = f"{pairs['item'].nunique():,} items were labelled differently in two batches"
    single, said = pairs["single_votes"].sum(), "Such pairs only illustrate; notebook 02 decides."
    if kind:
        return f"{differing}.", f"Those from the judgments go the way of the effect of {TOPICS[kind]}. {said}"
    if single == len(pairs):
        return "Only single votes differ.", f"{differing}, each on one vote, which is no evidence of bias."
    if single:
        said += f" {single:,} of the {len(pairs):,} rest on single votes, which is no evidence of bias."
    return f"{differing}.", said


def standings(workers: pd.DataFrame) -> str:
    below, above = ((workers["standing"] == side).sum() for side in ("below", "above"))
    if not below + above:
        return "No worker is clearly better or worse than the others on the same items, so none is ranked."
    said = (
        f"On the same items, {count(below, 'worker')} did clearly worse than the others and {above:,} better."
    )
    return f"{said} Those come first. The rest are not ranked, since chance could explain their order."


def _expected_errors(labels: pd.DataFrame, used: str) -> str:
    voted, basis = labels[~labels["from_gold"]], labels.attrs["basis"]
    if used == "majority vote":
        return "The probabilities are only vote shares."
    if basis == "majority":
        return "They are a majority vote, since the model does not suit this job."
    if voted.empty:
        return ""
    wrong = f"{voted['doubt'].mean():.1%} of those from votes"
    if basis == "calibrated":
        return f"Going by the gold, expect {wrong} to be wrong."
    if (voted["votes"] == 1).mean() > 0.5:
        return "Most items have one vote, so the probabilities are largely assumed."
    return (
        f"Going by how the workers disagree, roughly {wrong} are wrong. "
        "That cannot see an error that they share, "
        f"which can double it: gold on {ENOUGH_GOLD} or more random items would."
    )


def best_labels(labels: pd.DataFrame, n_doubtful: int, scores: pd.DataFrame, used: str) -> Answer:
    """`scores` are `label_scores`, among which the `used` method is the one behind `labels`."""
    if "score" in labels:
        return _best_scores(labels, scores, used)
    said = [f"From gold: {labels['from_gold'].sum():,}. Worth another vote: {n_doubtful:,}."]
    said.append(_expected_errors(labels, used))
    if len(scores):
        wrong, expected = scores["wrong (%)"], scores.loc[used, "expected wrong (%)"]
        said.append(f"Run without gold, it gets {wrong[used]:.1f}% of the gold items wrong,")
        said.append(f"and majority vote {wrong['majority vote']:.1f}%.")
        if used != "majority vote" and wrong[used] > 1.5 * expected + 1:
            said.append(f"It expected {expected:.1f}%, so workers share errors or the gold is imperfect.")
        surplus = labels["votes"][labels["from_gold"]].mean() / labels["votes"][~labels["from_gold"]].mean()
        if surplus > 1.5:
            said.append(
                f"Gold items have {surplus:.1f} times the others' votes, so expect more errors in those."
            )
    return f"{len(labels):,} labels.", " ".join(filter(None, said))


def _best_scores(labels: pd.DataFrame, scores: pd.DataFrame, used: str) -> Answer:
    reach = ((labels["high"] - labels["low"]) / 2)[~labels["from_gold"]].median()
    said = ["The answers are ratings, so use the `score` column."]
    if np.isfinite(reach):
        said.append(f"A typical score is within {reach:.2g} of what many more raters would give.")
    if len(scores):
        ours, plain = scores.iloc[:, 0][[used, "majority vote"]]
        said.append(f"Its correlation with the gold is {ours:.2f}, and the plain mean's {plain:.2f}.")
    return f"{len(labels):,} scores.", " ".join(said)


def paper_world(curves: pd.DataFrame | None) -> str:
    """How single runs in the paper-like world compare with the paper's one."""
    if curves is None:
        return "That world is shown only with no input, and with the studies."
    if not {"MU", "WDA"} <= set(curves["strategy"]):
        return ""
    runs, published = summarise.single_runs(curves, "recall_at_95"), PUBLISHED["recall_at_95"]
    lead = runs["WDA"] - runs["MU"]
    return (
        f"In R@.95, WDA less MU runs from {lead.min():+z.0f} to {lead.max():+z.0f} points over "
        f"{count(len(lead), 'run')}. The paper's one run gave {published['WDA'] - published['MU']:+.0f}."
    )


def intercept_share(parts: pd.DataFrame) -> str:
    """`curves.gain_parts` for WDA, in words."""
    if parts.empty or "WDA" not in parts.index:
        return ""
    intercept, rest, guessed = parts.loc["WDA"].mean()
    return (
        f"WDA guessed {guessed:.0f}% of the items that it sent to be positive, and "
        f"{intercept / (intercept + rest):.0%} of the gain that it expected was the intercept's."
    )
