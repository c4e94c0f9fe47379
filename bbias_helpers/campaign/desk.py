"""Which page a person gets next in the notebook, and what becomes of their answers.

Each browser keeps its own name, page and ticks, and sends them with every request. So nothing here belongs to
one person, and several can share a kernel.
"""

from typing import Any

import pandas as pd

from ..tables import DataError, as_text, count, some
from . import seats
from .folder import csv_bytes
from .records import Records
from .results import TIME_FORMAT, WIDGET_PAGES, name_key, rows_for, workers_on
from .round_files import shown_text
from .seats import Seat


def _with_vote(batches: pd.DataFrame) -> pd.DataFrame:
    """Return the batches with a `vote` on every row: which vote a reshuffled page is for, and else 0."""
    return batches.assign(vote=batches.get("vote", 0)).fillna({"vote": 0})


def pages_for(records: Records, worker: str) -> pd.DataFrame:
    """Return the batches that are out and short of votes, and that a worker has not answered or skipped.

    Nobody is shown a paired experiment's focal item, or an item of a reshuffled page, a second time.
    """
    out = _with_vote(records.out())
    answers = records.answers().query("status != 'blank'")
    done = answers["batch"][answers["worker"].map(name_key) == name_key(worker)]
    is_short = rows_for(out, answers.query("status == 'kept'")) < out["votes"]
    is_barred = out["batch"].isin(done)

    # A worker stays with one vote of a round. Straying would leave pages that nobody else could take.
    own_vote = out["round"].map(out[is_barred].groupby("round")["vote"].first())
    is_barred |= out["vote"] != own_vote.fillna(out["vote"])
    if "focal" in out:
        sent = records.batches()
        met = sent[sent["batch"].isin(done)]
        is_barred |= out["item"].isin(met["item"][met["focal"]])
        is_barred |= out["focal"] & out["item"].isin(met["item"])
    return out[out["batch"].isin(set(out["batch"][is_short]) - set(out["batch"][is_barred]))]


def save_page(records: Records, batch: str, worker: str, labels: list[str] | None) -> None:
    """Store one worker's labels for a batch, in its order. None records that the worker skipped it."""
    page = records.batches().query("batch == @batch")[["batch", "item"]]
    settings = records.settings
    coded = settings.coding.coded(pd.Series(labels or [""] * len(page), dtype="str"))
    if page.empty or not worker or len(coded) != len(page) or (labels and coded.hasnans):
        raise DataError(f"Give a name, and one of {some(settings.classes, 20)} for all of {batch!r}.")
    now = pd.Timestamp.now("UTC").strftime(TIME_FORMAT)
    page = page.assign(
        worker=worker,
        label=as_text(coded).array,
        time=now,
        edited=now,
        status="kept" if labels else "cancelled",
        file=WIDGET_PAGES,
    )
    with records.locked():
        saved = records.arrived().query("file == @WIDGET_PAGES")
        records.publish(WIDGET_PAGES, csv_bytes(pd.concat([saved, page])))


class Desk:
    """Answers the labelling widget's requests. With `practice`, it says that the answers will not last."""

    def __init__(self, records: Records, practice: bool = False) -> None:
        self.records = records
        self.practice = practice
        self.setup = {
            "question": records.settings.question,
            "classes": records.settings.classes,
            "practice": practice,
            "campaign": records.manifest()["id"],
        }

    def tick(self, name: str, batch: str, labels: list[str | None]) -> None:
        """Keep a person's ticks on a page that they have not saved yet."""
        if name.strip():
            seat = seats.seat_of(self.records.path, name)
            seat.ticks[batch] = labels
            seats.keep(self.records.path, seat)

    def answer(self, name: str, action: str, batch: str = "", labels: Any = None) -> dict[str, Any]:
        """Carry out an `action` on the page `batch`, and return what the person of this `name` sees next.

        "save" and "skip" store the page and turn on. "back" turns to the page visited before it. "open"
        returns to where the person was. With either of those two, `labels` are ticks on `batch` to be kept.

        The reply has the `name` as it is spelt here, the `names` of all who have labelled here, the `page`
        or None, whether there is a page to go `back` to, and a `message`.
        """
        records = self.records
        seat = seats.seat_of(records.path, name)
        spellings = {name_key(known): known for known in records.answers()["worker"].unique()[::-1]}
        seat.name = spellings.get(name_key(name), seat.name)
        said = []
        if action in ("save", "skip"):
            said.append(self._store(seat, batch, (labels or [""]) if action == "save" else None))
        elif labels:
            seat.ticks[batch] = labels

        answers = records.answers()
        labelled_here = answers[answers["file"] == WIDGET_PAGES]
        names = sorted(labelled_here["worker"].unique(), key=name_key)
        if not seat.name:
            message = "Type your name and press Enter."
            return {"name": "", "names": names, "page": None, "back": False, "message": message}

        visited = list(labelled_here["batch"][labelled_here["worker"] == seat.name].unique())
        earlier = visited[: visited.index(batch)] if batch in visited else visited
        if action == "back" and earlier:
            seat.showing = earlier[-1]
        if seat.showing not in visited:
            said.append(self._turn_to_open_page(seat) or self._at_the_end(names))
        elif self._saved(seat.name, seat.showing):
            said.append("Saving this page replaces your earlier answers to it.")
        else:
            said.append("You skipped this page.")
        unsaved = (seat.ticks.keys() & visited) - {seat.showing}
        if unsaved:
            said.append(
                f"Your changes to {count(len(unsaved), 'earlier page')} are not saved: go Back to save them."
            )
        seats.keep(records.path, seat)
        return {
            "name": seat.name,
            "names": names,
            "page": self._page(seat) if seat.showing else None,
            "back": bool(visited) and seat.showing != visited[0],
            "message": " ".join(said),
        }

    def _saved(self, name: str, batch: str) -> dict[str, str]:
        """Return a person's labels on a page that count, by item."""
        answers = self.records.answers()
        rows = answers[
            (answers["batch"] == batch) & (answers["worker"] == name) & (answers["status"] == "kept")
        ]
        return dict(zip(rows["item"], rows["label"], strict=True))

    def _store(self, seat: Seat, batch: str, labels: list[str] | None) -> str:
        """Save a page, or with None skip it, and leave it. Returns a sentence on what happened."""
        seat.ticks.pop(batch, None)
        seat.showing = ""
        if labels is None and self._saved(seat.name, batch):
            return "Left as it was: the answers that you saved before still count."
        save_page(self.records, batch, seat.name, labels)
        if labels is None:
            return "Skipped. Back brings it up again."
        return "Noted for this practice only: it goes when the kernel stops." if self.practice else "Saved."

    def _turn_to_open_page(self, seat: Seat) -> str:
        """Show the person a page that is left for them, and say how many are. If none is, return ""."""
        left = pages_for(self.records, seat.name)
        if left.empty:
            seat.showing = ""
            return ""
        vote_of = dict(zip(left["batch"], left["vote"], strict=True))
        begun = [batch for batch in [seat.showing, *seat.ticks] if batch in vote_of]
        seat.showing = begun[0] if begun else self._least_taken(left, seat.name)
        n_left = sum(vote in (0, vote_of[seat.showing]) for vote in vote_of.values())
        return f"{count(n_left, 'page')} left for you."

    def _least_taken(self, left: pd.DataFrame, name: str) -> str:
        """Pick the first of the pages `left`, in the vote with the fewest workers.

        Pages that are full once the other people save what they have on screen come last.
        """
        on_screen = [
            (one.name, one.showing) for one in seats.all_seats(self.records.path) if one.name != name
        ]
        answers = self.records.answers().query("status == 'kept'")[["worker", "batch"]]
        taken = pd.concat([answers, pd.DataFrame(on_screen, columns=["worker", "batch"])])
        pages = _with_vote(self.records.out()).drop_duplicates("batch")
        workers = taken.merge(pages, on="batch").groupby(["round", "vote"])["worker"].nunique()
        left = left.join(workers, on=["round", "vote"]).fillna({"worker": 0})
        left["full"] = workers_on(left, taken) >= left["votes"]
        return left.sort_values(["full", "round", "worker"], kind="stable")["batch"].iloc[0]

    def _page(self, seat: Seat) -> dict[str, Any]:
        """Describe the page that a person is on: its `batch`, `place` in the round, `texts` and `labels`."""
        batch = seat.showing
        sent = _with_vote(self.records.batches())
        page = sent[sent["batch"] == batch]
        if page.empty:
            raise DataError(f"This campaign has no page {batch!r}. Run the notebook again.")
        of_round = list(sent.merge(page[["round", "vote"]][:1])["batch"].unique())
        saved = self._saved(seat.name, batch)
        coding = self.records.settings.coding
        return {
            "batch": batch,
            "place": f"Round {page['round'].min()}, page {of_round.index(batch) + 1} of {len(of_round)}",
            "texts": shown_text(page).tolist(),
            "labels": seat.ticks.get(batch) or [coding.name_of(saved.get(item, "")) for item in page["item"]],
        }

    def _at_the_end(self, names: list[str]) -> str:
        """Tell someone for whom no page is left what to do. `names` are all who have labelled here."""
        said = "No page is left for you. Run the notebook again for the next round."
        if self.practice:
            return said
        judgments = self.records.judgments()
        if len(judgments) and not self.records.holds("judgments.csv", csv_bytes(judgments)):
            said += " Until you do, the classifier and the labels do not have this round's answers."
        if self.records.settings.votes > 1 and len(names) == 1:
            said += " Each page waits for more people. If you work alone, set `votes` to 1 in campaign.json."
        return said
