"""Notebook 06's tables and words: the labels file, the items to ask about again, and what can be said."""

import numpy as np
import pandas as pd

from ..labels.aggregation import Aggregation, aggregate_with_workers
from ..markup import Answer, Skipped
from ..tables import corrections, count, gold_of, has, is_binary, own_items, places, some
from .checking import Checking
from .inputs import Inputs

DIGITS = 4
DOUBT, WIDTH = 0.1, 0.33  # past which an item is worth another vote. The width is a share of the scale


def final_labels(data: Inputs) -> Aggregation:
    """From all that is known. The example withholds its gold, which covers every item."""
    judgments: pd.DataFrame = data.judgments
    return aggregate_with_workers(
        judgments.drop(columns="gold") if data.simulated else judgments,
        features=data.features_of(judgments),
        method=data.given.get("aggregation", "dawid-skene"),
        page_term=is_binary(judgments["label"]) and not data.scale,
        scale=data.scale or "classes",
    )


def labels_file(labels: pd.DataFrame, data: Inputs) -> pd.DataFrame:
    """`aggregate`'s table to take away: rounded, with the text, and with yes and no in the user's words."""
    rows: pd.DataFrame = data.rows
    first_rows = places(labels.index, rows["item"])  # an item keeps its place though that row was set aside
    table = labels.round(DIGITS).take(first_rows.argsort())
    if is_binary(table["label"]) and data.reading:
        table.insert(1, "class", table["label"].map(dict(enumerate(data.reading.meanings))))
    items: pd.DataFrame = data.judged_items
    return table.join(items.set_index("item")["text"]) if has(items, "text") else table


def preview(labels: pd.DataFrame) -> pd.DataFrame:
    """Some rows of a `labels_file` that the votes decided, without each class's own probability."""
    rows = labels.sort_values("from_gold", kind="stable").head()
    return rows.filter(regex="^(?!p_|job_name|as_saved|key)")


def unsureness(labels: pd.DataFrame) -> pd.Series:
    """From 0 to 1: the `doubt`, or for ratings the width of the score's interval as a share of the scale."""
    if "score" not in labels:
        return labels["doubt"]
    span = np.ptp(labels.filter(regex="^p_").columns.str[2:].astype(float)) or 1
    return ((labels["high"] - labels["low"]) / span).fillna(1)


def ask_again(labels: pd.DataFrame, method: str, limit: float | None = None) -> pd.DataFrame:
    """The rows of a `labels_file` whose `unsureness` is past the `limit`, the least sure first.

    A majority vote is never unsure of a single vote, so under that `method` those items are listed too.
    An item that the user has corrected is not.
    """
    unsure = unsureness(labels).round(DIGITS).sort_values(ascending=False, kind="stable")
    lone = (labels["votes"] == 1) & ~labels["from_gold"] & (method == "majority")
    limit = (WIDTH if "score" in labels else DOUBT) if limit is None else limit
    shown = ["score", "low", "high"] if "score" in labels else ["class", "doubt"]
    listed = unsure.index[(unsure > limit) | lone.reindex(unsure.index)]
    corrected = labels.index[corrections(labels)[1]]
    return labels.loc[listed.difference(corrected, sort=False)].filter(["label", *shown, "votes", "text"])


def ranked(workers: pd.DataFrame) -> pd.DataFrame:
    """Blocs first, then the workers who stand out, the worst first. The rest keep their order."""
    order = workers["standing"].map(
        {"one answer": 0, "below": 1, "unclear": 2, "above": 3, "no different": 4}
    )
    keys = pd.DataFrame({"bloc": workers["bloc"], "order": order})
    table = workers.loc[keys.sort_values(["bloc", "order"], kind="stable").index]
    return table if has(table, "bloc") else table.drop(columns="bloc")


def standings(workers: pd.DataFrame) -> str:
    below, above, unclear = ((workers["standing"] == side).sum() for side in ("below", "above", "unclear"))
    said = "No worker is clearly better or worse than the others on the same items, so none is ranked."
    if below + above:
        said = f"On the same items, {count(below, 'worker')} did clearly worse than the others and {above:,} "
        said += "better. The rest are not ranked, since chance could explain their order."
    constant = workers.index[workers["standing"] == "one answer"]
    if len(constant):
        said += (
            f" {count(len(constant), 'worker')} gave one answer throughout, to items on which the others' "
        )
        said += f"answers vary: {some(constant, 20)}."
    if unclear:
        said += f" Marked unclear: {count(unclear, 'worker')} whose answers hardly follow the others'. "
        said += "Chance could explain that too, so it is no ground for rejecting their work."
    return said


def own_gold(judgments: pd.DataFrame) -> pd.Series:
    """The gold by item, without that of test questions."""
    return gold_of(own_items(judgments))


def quality(result: Aggregation, checks: Checking, scores: pd.DataFrame | Skipped, used: str) -> str:
    """From random checks, or from gold that covers the job. Gold on a part may be hand-picked."""
    if isinstance(scores, Skipped) or not (checks.from_gold or checks.data.simulated):
        return checks.quality("Then run notebooks 06 and 09 again.")
    ours, plain = scores.iloc[:, 0][[used, "majority vote"]]
    lead = "Gold covers the job's own items. With it withheld,"
    if "score" in result.labels:
        return (
            f"{lead} the scores' correlation with the gold is {ours:.2f}, and the plain means' {plain:.2f}."
        )
    return f"{lead} {ours:.1f}% of these labels are wrong, and {plain:.1f}% of a majority vote's."


def about_labels(result: Aggregation, n_doubtful: int, used: str) -> list[str]:
    """How many labels there are, and then how they were made."""
    labels, rated = result.labels, "score" in result.labels
    said = [count(len(labels), "score" if rated else "label") + "."]
    if rated:
        said.append("The answers are ratings, so use the `score` column.")
        if "scale_top" in labels:
            said.append("The groups are on different scales, so compare only scores with one `scale_top`.")
        if np.isfinite(half_width := ((labels["high"] - labels["low"]) / 2)[~labels["from_gold"]].median()):
            said.append(
                f"A typical score is within {half_width:.2g} of what many more such raters would give."
            )
    elif result.basis == "majority":
        # A job's last note is why it took the vote, unless the user asked for one.
        said.append("The labels are a majority vote." if used == "majority vote" else result.notes[-1])
    if len(members := result.workers.index[result.workers["bloc"].notna()]):
        counted = "A majority vote counts each." if result.basis == "majority" else "Each source counts once."
        said.append(f"{len(members):,} workers seem to answer from a shared source, such as a chatbot:")
        said.append(f"{some(members)}. {counted}")
    said.append(f"From gold: {labels['from_gold'].sum():,}. Worth another vote: {n_doubtful:,}.")
    return said


def best_labels(
    result: Aggregation,
    checks: Checking,
    n_doubtful: int,
    scores: pd.DataFrame | Skipped,
    used: str,
    kept: str = "",
) -> Answer:
    """`scores` are against `own_gold`, and the `used` method among them is the one behind the `result`.

    `kept` says what became of the user's corrections.
    """
    said = about_labels(result, n_doubtful, used)
    return Answer(*said, kept, quality(result, checks, scores, used), link=checks.place)
