"""Which page a person gets next in the notebook, and what becomes of their answers.

Each browser keeps its own name, page and ticks, and sends them with every request. So nothing here belongs to
one person, and several can share a kernel.
"""

from typing import Any

import pandas as pd

from ..tables import DataError, count
from .campaign import Campaign
from .incoming import WIDGET_PAGES, name_key
from .outgoing import shown_text, vote_number
from .rounds import voters


def pages_for(campaign: Campaign, worker: str) -> pd.DataFrame:
    """The batches that are out and short of votes, and that this worker has neither answered nor skipped.

    Nobody is shown a paired experiment's focal item, or an item of a reshuffled page, a second time.
    """
    answers, out = campaign.answers().query("status != 'blank'"), campaign.out()
    got = answers.query("status == 'kept'").groupby(["batch", "item"]).size().rename("got")
    short = out.join(got, on=["batch", "item"])["got"].fillna(0) < out["votes"]
    own = answers[answers["worker"].map(name_key) == name_key(worker)]
    wanted = set(out["batch"][short]) - set(own["batch"])
    if "focal" in out:
        sent = campaign.batches()
        met = sent[sent["batch"].isin(own["batch"])]
        again = out["item"].isin(met["item"][met["focal"]]) | (out["focal"] & out["item"].isin(met["item"]))
        wanted -= set(out["batch"][again])
    if "vote" in out:
        # Whoever strayed between votes would leave pages that nobody else could take.
        taken = out[out["batch"].isin(own["batch"])].groupby("round")["vote"].first()
        wanted -= set(out["batch"][(out["vote"] != out["round"].map(taken)).fillna(False)])
    return out[out["batch"].isin(wanted)]


class Desk:
    """With `practice`, it says that the answers will not last."""

    def __init__(self, campaign: Campaign, *, practice: bool = False) -> None:
        self.campaign, self.practice = campaign, practice
        self._showing: dict[str, str] = {}  # the batch that each name has before them

    def names(self) -> list[str]:
        """Those of the people who have labelled here."""
        answers = self.campaign.answers()
        return sorted(answers["worker"][answers["file"] == WIDGET_PAGES].unique(), key=name_key)

    def _next(self, name: str, left: pd.DataFrame) -> str:
        """The first page left. Pages that others are filling, and votes that they have begun, come last."""
        if left.empty:
            return ""
        others = pd.DataFrame(self._showing.items(), columns=["worker", "batch"]).query("worker != @name")
        held = pd.concat([self.campaign.answers().query("status == 'kept'")[["worker", "batch"]], others])
        out = self.campaign.out()
        by_vote = out.assign(vote=vote_number(out))[["batch", "round", "vote"]].drop_duplicates()
        on_vote = held.merge(by_vote).groupby(["round", "vote"])["worker"].nunique().rename("workers")
        pages = left.assign(vote=vote_number(left), full=voters(left, held) >= left["votes"])
        pages = pages.join(on_vote, on=["round", "vote"]).fillna({"workers": 0})
        return pages.sort_values(["full", "round", "workers"], kind="stable")["batch"].iloc[0]

    def _page(self, name: str, batch: str) -> dict[str, Any]:
        sent, answers = self.campaign.batches(), self.campaign.answers()
        page = sent[sent["batch"] == batch]
        if page.empty:
            raise DataError(f"This campaign has no page {batch!r}. Run the notebook again.")
        number, settings = page["round"].iloc[0], self.campaign.settings
        alike = (sent["round"] == number) & (vote_number(sent) == vote_number(page).iloc[0])
        of_round = list(sent["batch"][alike].unique())
        own = answers.query("batch == @batch and worker == @name and status == 'kept'").set_index("item")[
            "label"
        ]
        as_shown = dict(zip(map(str, settings.labels), settings.classes, strict=True))
        return {
            "batch": batch,
            "place": f"Round {number}, page {of_round.index(batch) + 1} of {len(of_round)}",
            "texts": shown_text(page).tolist(),
            "labels": [as_shown.get(own.get(item)) for item in page["item"]],
        }

    def _at_the_end(self) -> str:
        said = "No page is left for you. Run the notebook again for the next round."
        if self.campaign.settings.votes > 1 and len(self.names()) == 1 and not self.practice:
            said += " Each page waits for more people. If you work alone, set `votes` to 1 in campaign.json."
        return said

    def answer(
        self, name: str, action: str, batch: str = "", labels: list[str] | None = None
    ) -> dict[str, Any]:
        """The page that `name` sees after an `action` on `batch`.

        "save" and "skip" store it and turn on, "back" reopens it, and "open" keeps it if it suits the name.
        """
        known = {
            name_key(known): known for known in [*self._showing, *self.campaign.answers()["worker"].unique()]
        }
        name, done = known.get(name_key(name), " ".join(name.split())), ""
        if action == "save":
            self.campaign.save_page(batch, name, labels or [""])
            done = (
                "Noted for this practice only: it goes when the kernel stops. "
                if self.practice
                else "Saved. "
            )
        elif action == "skip":
            self.campaign.save_page(batch, name, None)
            done = "Skipped. Back brings it up again. "
        if not name:
            return {
                "name": "",
                "names": self.names(),
                "page": None,
                "message": "Type your name and press Enter.",
            }
        left = pages_for(self.campaign, name)
        if action == "back":
            message = "Saving this page replaces your earlier answers to it."
        else:
            batch = batch if batch in set(left["batch"]) else self._next(name, left)
            of_vote = left[vote_number(left).isin([0, *vote_number(left[left["batch"] == batch])])]
            message = (
                f"{count(of_vote['batch'].nunique(), 'page')} left for you." if batch else self._at_the_end()
            )
        self._showing[name] = batch
        page = self._page(name, batch) if batch else None
        return {"name": name, "names": self.names(), "page": page, "message": done + message}
