"""What the notebooks say in plain words. Numbers come in, and sentences that show themselves go out."""

from typing import Any

import numpy as np
import pandas as pd

from ..audit import PageEffects, page_test
from ..audit.wording import TOPICS
from ..experiment import Comparison
from ..experiment import curves as summarise
from ..experiment.metrics import NAMES, PUBLISHED
from ..markup import Answer, Note, Skipped
from ..reading import Reading
from ..simulation.fitted import strength_of
from ..tables import commonest_size, count, has, is_binary
from .inputs import Inputs
from .needs import lacking

ANALYSES = {
    "02 page effects": "pages",
    "02 TPR and FPR ratios": "ratios",
    "03 factor graph": "factor graph",
    "04 strategies": "strategies",
    "05 case study": "cases",
    "06 labels": "labels",
}
NO_RATIOS = {
    "size": "Too few items with gold were on pages of different sizes.",
    "context": "Too few pages have gold for every item.",
}


def supported(data: Inputs) -> pd.Series:
    states = {name: lacking(data, purpose) or "Has the input it needs." for name, purpose in ANALYSES.items()}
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
        return Answer(f"{len(items):,} items and no crowd labels.", f"{with_gold:,} have gold.")
    kept, others = rows[rows["status"] == "kept"], rows["status"][rows["status"] != "kept"]
    aside = ", ".join(f"{n:,} {status}" for status, n in others.value_counts().items())
    n_pages = kept.groupby(["batch", "worker"]).ngroups
    pages = f" on {count(n_pages, 'page')}" if n_pages < len(kept) else ""
    said = f"{count(kept['worker'].nunique(), 'worker')} labelled {count(kept['item'].nunique(), 'item')}. "
    said += f"{aside} rows were set aside." if aside else "No row was set aside."
    return Answer(f"{count(len(kept), 'judgment')}{pages}.", said)


def read_as(reading: Reading) -> str:
    """The layout of the crowd labels, and what was taken as the answer."""
    layout = reading.layout.removesuffix(".")
    return f"Layout of the crowd labels: {layout}. The answer is taken from `{reading.answer}`."


def beside_the_figure(found: PageEffects) -> Note:
    """How to read the figure of the effects, and what each one that it lacks would need."""
    reading = (
        "Dots are estimates, and thick lines their 95% intervals. "
        "A finding needs the thin line, which allows for making several checks, to clear zero too."
    )
    confounded = "Confounded means suspected, since another of these effects would also produce it."
    said = [reading, confounded * ("confounded" in {*found.chart()["word"]})] if found.estimates else []
    return Note(*said, *(f"Not testable: {TOPICS[kind]}. {need}" for kind, need in found.untested.items()))


def ratios_beside(found: PageEffects, kind: str, ratios: pd.DataFrame | Skipped) -> str:
    """How the paper's ratios square with the audit's status for this kind of effect."""
    if isinstance(ratios, Skipped):
        return ""
    if ratios.empty:
        return NO_RATIOS[kind]
    status, effect = found.effects.loc[kind, ["status", "effect"]]
    significant = status in ("found", "suspected")
    above, below = (ratios["low"] > 1).sum(), (ratios["high"] < 1).sum()
    if not above + below:
        weaker = (
            "Each ratio uses one class of gold items at one threshold, so it can miss what the audit shows."
        )
        return f"No ratio is clearly different from 1. {weaker if significant else 'The audit agrees.'}"
    said = f"Of the {len(ratios)} ratios, {above} are clearly above 1 and {below} clearly below."
    coupling = found.effects.loc["coupling", "effect"]
    if "coupling" in found.leading and (kind == "size" or (above > below) == (coupling > 0)):
        return f"{said} Coupling explains them: answers that sway each other depend on the rest of the page."
    if significant and (kind == "size" or (above > below) == (effect > 0)):
        return f"{said} They show the audit's {kind} effect, one class at a time."
    if (ratios["comparison"] == "different items").any():
        return f"{said} Some compare different items, and the audit does not confirm them. Go by the audit."
    if status == "not testable":
        return f"{said} The audit could not test this on the batches that it was given."
    return (
        f"{said} The audit, which allows for making several checks, does not confirm that. Go by the audit."
    )


def strengths(estimates: dict[str, pd.DataFrame], size: int) -> tuple[float, str]:
    """The adjusted β's strength on pages of `size`, or 0 without one, and each estimate's in words."""
    on_size = {
        name: beta[beta["size"] == size] for name, beta in estimates.items() if not isinstance(beta, Skipped)
    }
    found = {name: strength_of(beta) for name, beta in on_size.items() if len(beta)}
    side = {1: ", toward a quota", -1: ", toward polarised", 0: ""}
    said = [f"{name} has strength {abs(s):.1f}{side[np.sign(round(s, 1))]}." for name, s in found.items()]
    return found.get("adjusted β", 0), " ".join(one[0].upper() + one[1:] for one in said)


def beta_table(estimates: dict[str, Any], size: int) -> pd.DataFrame | None:
    """The tables of β by their names as one, with pages of `size` first."""
    if not (tables := {name: beta for name, beta in estimates.items() if not isinstance(beta, Skipped)}):
        return None
    table = pd.concat(tables, names=["estimate"]).droplevel(1)
    return table.sort_values("size", key=lambda sizes: sizes != size, kind="stable")


def bias_size(judgments: pd.DataFrame, estimates: dict[str, Any]) -> Answer:
    """How strong the coupling is, from the tables of β by their names, if the audit finds or suspects any."""
    if not is_binary(judgments["label"]):
        remedy = (
            "To get it, set `positive`, such as `spam` or `>=3`. The paper's β alone is no evidence of bias."
        )
        return Answer("The adjusted β is not estimated for ratings or several classes.", remedy)
    test, others = (
        page_test(judgments, sensitivity=False),
        "Notebook 02 has the verdict on all five page effects.",
    )
    if test.status in ("not found", "not testable"):
        return Answer(
            "Read nothing into β.", f"β measures coupling, which is {test.status} in this job.", others
        )
    if "page composition" in test.not_ruled_out:
        said = "The other items on a page move the answers here, and β takes any such shift for polarisation."
        return Answer("β misreads this job.", said, others)
    strength, sizes = strengths(estimates, commonest_size(judgments))
    strength *= 1 if test.verdict == "quota" else -1
    lead = f"Coupling is {test.status}: {test.verdict}"
    if strength <= 0:
        return Answer(f"{lead}, of unclear size.", "The adjusted β does not confirm it.", sizes)
    odds = (
        "When a worker's other answers on a page are unanimous, "
        f"the odds of a yes are multiplied or divided by {np.exp(0.4 * strength):.1f}."
    )
    return Answer(f"{lead}, at about strength {strength:.1f}.", odds, sizes, "Go by the adjusted one.")


def ranking(curves: pd.DataFrame) -> str:
    """Whether the paper's order of WDA and MU holds in these curves."""
    if not {"MU", "WDA"} <= set(curves["strategy"]) or "auc" not in curves:
        return ""
    leads = pd.DataFrame([summarise.differences(curves, "MU", metric).loc["WDA"] for metric in PUBLISHED])
    there = (PUBLISHED.loc["WDA"] > PUBLISHED.loc["MU"]).sum()
    here = (leads["mean"] > 0).sum()
    said = f"WDA is ahead of MU on {there} of the 6 published metrics in the paper, and on {here} here."
    if curves["seed"].nunique() == 1:
        return f"{said} One seed cannot say whether that is chance."
    ahead, behind = (leads["low"] > 0).sum(), (leads["high"] < 0).sum()
    said += f" Allowing for chance, WDA is clearly ahead on {ahead} and clearly behind on {behind}."
    holds = "holds" if ahead and here >= there else "does not show"
    return f"{said} So the paper's lead over MU {holds} in this run."


def pilot(comparison: Comparison) -> str:
    """What WDA's pilot would give if it trained the classifier, beside where WDA ends."""
    curves = comparison.curves
    if comparison.pilot.empty or "WDA" not in set(curves["strategy"]):
        return ""
    metric = summarise.metrics_of(curves)[0]
    wda = curves[curves["strategy"] == "WDA"].groupby("round")[[metric, "votes"]].mean().iloc[-1]
    alone = comparison.pilot.mean()
    return (
        f"A classifier trained on the pilot's {alone['votes']:,.0f} votes alone has {NAMES[metric].lower()} "
        f"{alone[metric]:.1%}. WDA ends at {wda[metric]:.1%}, after the pilot and "
        f"{wda['votes'] - alone['votes']:,.0f} more votes."
    )


def best_strategy(comparison: Comparison) -> Answer:
    curves, notes = comparison.curves, comparison.notes
    means = summarise.averages(curves)
    metric = means.columns[0]
    if "auc" in means and means["auc"].max() < 60:
        said = [f"The best mean AUC is {means['auc'].max():.0f}%, and chance is 50%. Try a `features_file`."]
        return Answer("No strategy learned much.", *said, *notes)
    best, *others = means[metric].sort_values(ascending=False).index
    said = [f"Its {NAMES[metric].lower()} is {means.loc[best, metric]:.1f}%, as a mean over the rounds."]
    if others and curves["seed"].nunique() > 1:
        lead, low, high = summarise.differences(curves, others[0], metric).loc[best]
        said.append(f"Against {others[0]}: {lead:+.1f} points (95% interval {low:+z.1f} to {high:+.1f}).")
        if low > 0:
            return Answer(f"{best} did best.", *said, *notes)
    if others:
        said.append("Raise `n_seeds` to tell the strategies apart.")
    return Answer(f"{best} did best, but not clearly.", *said, *notes)


def source_of_pairs(found: PageEffects, kind: str | None) -> str:
    if kind is None:
        return "The audit names no effect of other items, slot or size, so these are the clearest pairs."
    yes = found.estimates[kind].job.name
    meaning = f" Yes means {yes!r}." if yes else ""
    return f"The pairs show the {kind} effect, which moved the first batch toward yes.{meaning}"


def differing_labels(pairs: pd.DataFrame, kind: str | None = None) -> Answer:
    """`kind` is the page effect that the pairs were drawn from, if any."""
    if pairs.empty:
        return Answer("No pair to show.", "No item was labelled differently in two different batches.")
    differing = f"{pairs['item'].nunique():,} items were labelled differently in two batches"
    single, said = pairs["single_votes"].sum(), "Such pairs only illustrate; notebook 02 decides."
    if kind:
        return Answer(
            f"{differing}.", f"These examples were picked because they show the {kind} effect.", said
        )
    if single == len(pairs):
        return Answer(
            "Only single votes differ.", f"{differing}, each on one vote, which is no evidence of bias."
        )
    if single:
        said += f" {single:,} of the {len(pairs):,} rest on single votes, which is no evidence of bias."
    return Answer(f"{differing}.", said)


def paper_world(curves: pd.DataFrame) -> str:
    """How single runs in the paper-like world compare with the paper's one."""
    if not {"MU", "WDA"} <= set(curves["strategy"]):
        return ""
    runs, published = summarise.single_runs(curves, "recall_at_95"), PUBLISHED["recall_at_95"]
    lead = runs["WDA"] - runs["MU"]
    return (
        f"In R@.95, WDA less MU runs from {lead.min():+z.0f} to {lead.max():+z.0f} points over "
        f"{count(len(lead), 'run')}. The paper's one run gave {published['WDA'] - published['MU']:+.0f}."
    )
