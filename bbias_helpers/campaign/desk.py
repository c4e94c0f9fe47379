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
from .seats import Seat, Seats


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
        self._seats, settings = Seats(campaign.path), campaign.settings
        self.setup: dict[str, Any] = {"question": settings.question, "classes": settings.classes}
        self.setup |= {"practice": practice, "campaign": campaign.id}

    def names(self) -> list[str]:
        """Those of the people who have labelled here."""
        answers = self.campaign.answers()
        return sorted(answers["worker"][answers["file"] == WIDGET_PAGES].unique(), key=name_key)

    def _next(self, seat: Seat, left: pd.DataFrame) -> str:
        """The page that was begun, or the first left. Those that others have begun come last."""
        if begun := [batch for batch in seat.ticks if batch in set(left["batch"])]:
            return begun[0]
        if left.empty:
            return ""
        showing = [(one.name, one.showing) for one in self._seats.all() if one.name != seat.name]
        others = pd.DataFrame(showing, columns=["worker", "batch"])
        held = pd.concat([self.campaign.answers().query("status == 'kept'")[["worker", "batch"]], others])
        out = self.campaign.out()
        by_vote = out.assign(vote=vote_number(out))[["batch", "round", "vote"]].drop_duplicates()
        on_vote = held.merge(by_vote).groupby(["round", "vote"])["worker"].nunique().rename("workers")
        pages = left.assign(vote=vote_number(left), full=voters(left, held) >= left["votes"])
        pages = pages.join(on_vote, on=["round", "vote"]).fillna({"workers": 0})
        return pages.sort_values(["full", "round", "workers"], kind="stable")["batch"].iloc[0]

    def _visited(self, name: str) -> list[str]:
        """The pages that this person has saved or skipped here, in the order in which they first did."""
        answers = self.campaign.answers()
        return list(
            answers["batch"][(answers["file"] == WIDGET_PAGES) & (answers["worker"] == name)].unique()
        )

    def _saved(self, name: str, batch: str) -> pd.Series:
        answers = self.campaign.answers()
        rows = (answers["batch"] == batch) & (answers["worker"] == name) & (answers["status"] == "kept")
        return answers[rows].set_index("item")["label"]

    def _page(self, seat: Seat) -> dict[str, Any]:
        batch = seat.showing
        sent, own = self.campaign.batches(), self._saved(seat.name, batch)
        page = sent[sent["batch"] == batch]
        if page.empty:
            raise DataError(f"This campaign has no page {batch!r}. Run the notebook again.")
        number, settings = page["round"].iloc[0], self.campaign.settings
        alike = (sent["round"] == number) & (vote_number(sent) == vote_number(page).iloc[0])
        of_round = list(sent["batch"][alike].unique())
        as_shown = dict(zip(map(str, settings.labels), settings.classes, strict=True))
        return {
            "batch": batch,
            "place": f"Round {number}, page {of_round.index(batch) + 1} of {len(of_round)}",
            "texts": shown_text(page).tolist(),
            "labels": seat.ticks.get(batch) or [as_shown.get(own.get(item)) for item in page["item"]],
        }

    def _at_the_end(self) -> str:
        said = "No page is left for you. Run the notebook again for the next round."
        if not self.practice and not self.campaign.has_learned_all():
            said += " Until you do, the classifier and the labels do not have this round's answers."
        if self.campaign.settings.votes > 1 and len(self.names()) == 1 and not self.practice:
            said += " Each page waits for more people. If you work alone, set `votes` to 1 in campaign.json."
        return said

    def _seat(self, name: str) -> Seat:
        """Under the spelling that the name already has, if it has one."""
        seat, workers = self._seats.of(" ".join(name.split())), self.campaign.answers()["worker"].unique()
        seat.name = next((known for known in workers if name_key(known) == name_key(name)), seat.name)
        return seat

    def tick(self, name: str, batch: str, labels: list[str | None]) -> None:
        """Keep a person's ticks on a page that they have not saved yet."""
        if name.strip():
            seat = self._seats.of(" ".join(name.split()))
            seat.ticks[batch] = labels
            self._seats.keep(seat)

    def _store(self, seat: Seat, batch: str, labels: list[str] | None) -> str:
        """Save a page, or with None skip it. Returns what happened."""
        if labels is None and len(self._saved(seat.name, batch)):
            done = "Left as it was: the answers that you saved before still count."
        else:
            self.campaign.save_page(batch, seat.name, labels)
            saved = (
                "Noted for this practice only: it goes when the kernel stops." if self.practice else "Saved."
            )
            done = "Skipped. Back brings it up again." if labels is None else saved
        seat.ticks.pop(batch, None)
        return done

    def answer(self, name: str, action: str, batch: str = "", labels: Any = None) -> dict[str, Any]:
        """The page that `name` sees after an `action` on the page `batch`.

        "save" and "skip" store it and turn on. "back" turns to the page visited before it. "open" returns to
        where the person was. With either of those two, `labels` are the ticks on `batch`, to be kept.
        """
        if labels and action in ("open", "back"):
            self.tick(name, batch, labels)
        seat, said = self._seat(name), []
        if action in ("save", "skip"):
            said.append(self._store(seat, batch, (labels or [""]) if action == "save" else None))
            seat.showing = ""
        if not seat.name:
            message = "Type your name and press Enter."
            return {"name": "", "names": self.names(), "page": None, "back": False, "message": message}
        visited, left = self._visited(seat.name), pages_for(self.campaign, seat.name)

        def before(shown: str) -> list[str]:
            return visited[: visited.index(shown)] if shown in visited else visited

        if action == "back" and before(batch):
            seat.showing = before(batch)[-1]
        if seat.showing in visited:
            again = len(self._saved(seat.name, seat.showing))
            said.append(
                "Saving this page replaces your earlier answers to it." if again else "You skipped this page."
            )
        else:
            seat.showing = seat.showing if seat.showing in set(left["batch"]) else self._next(seat, left)
            of_vote = left[vote_number(left).isin([0, *vote_number(left[left["batch"] == seat.showing])])]
            n_left = count(of_vote["batch"].nunique(), "page")
            said.append(f"{n_left} left for you." if seat.showing else self._at_the_end())
        if unsaved := len([one for one in seat.ticks if one in visited and one != seat.showing]):
            said.append(
                f"Your changes to {count(unsaved, 'earlier page')} are not saved: go Back to save them."
            )
        self._seats.keep(seat)
        page = self._page(seat) if seat.showing else None
        reply = {"name": seat.name, "names": self.names(), "page": page, "back": bool(before(seat.showing))}
        return reply | {"message": " ".join(said)}
