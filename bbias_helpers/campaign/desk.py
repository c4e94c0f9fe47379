"""Which page a person gets next in the notebook's labelling widget, and what becomes of their answers.

Each browser keeps its own name, page and ticks, and sends them with every request. So nothing here belongs to
one person, and several can share a kernel.

A page is one batch of items. Ticks are the labels that a person has chosen on a page and not yet saved. A
person's `Seat` is the stored record of the page that they are on, and of their ticks.

In a round of reshuffled pages, the same items are put on new pages once for each vote, and a page's `vote`
says which of those shuffles it is from. In a paired experiment, a page's `focal` item is the one whose
answers are compared between pages.
"""

from typing import Any

import pandas as pd

from ..tables import DataError, as_text, count, some
from .folder import csv_bytes
from .records import Records
from .results import TIME_FORMAT, WIDGET_PAGES, name_key, workers_on
from .round_files import shown_text
from .seats import Seat, read_seat, seat_of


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

    def answer(self, name: str, action: str, batch: str = "", labels: Any = None) -> dict[str, Any]:
        """Carry out an `action` on the page `batch`, and return what the person of this `name` sees next.

        "save" and "skip" store the page and turn on. "back" turns to the page visited before it. "open"
        returns to where the person was. With "back", "open" and "tick", any `labels` are ticks on `batch`,
        which are kept until the page is saved. "tick" does nothing else, and has an empty reply.

        The reply has the `name` as it is spelt here, the `names` of all who have labelled here, the `page`
        or None, whether there is a page to go `back` to, and a `message`.
        """
        records = self.records
        seat = seat_of(records.path, name)
        if labels:
            seat.ticks[batch] = labels
        if action == "tick":
            seat.save(records.path)
            return {}
        # Use the first spelling under which this person has answered, so that `ann` goes on as `Ann`.
        spellings = {name_key(known): known for known in records.answers()["worker"].unique()[::-1]}
        seat.name = spellings.get(name_key(name), seat.name)
        said = []
        if action in ("save", "skip"):
            said.append(self._store(seat, batch, (labels or [""]) if action == "save" else None))

        answers = records.answers()
        from_widget = answers[answers["file"] == WIDGET_PAGES]
        names = sorted(from_widget["worker"].unique(), key=name_key)
        if not seat.name:
            return {
                "name": "",
                "names": names,
                "page": None,
                "back": False,
                "message": "Type your name and press Enter.",
            }

        visited = list(from_widget["batch"][from_widget["worker"] == seat.name].unique())
        earlier = visited[: visited.index(batch)] if batch in visited else visited
        if action == "back" and earlier:
            seat.showing = earlier[-1]
        if seat.showing not in visited:
            said.append(self._turn_to_open_page(seat) or self._at_the_end(names))
        elif self._saved(seat.name, seat.showing):
            said.append("Saving this page replaces your earlier answers to it.")
        else:
            said.append("You skipped this page.")
        if (seat.ticks.keys() & visited) - {seat.showing}:
            said.append("Your changes to an earlier page are not saved: go Back to save them.")
        seat.save(records.path)
        return {
            "name": seat.name,
            "names": names,
            "page": self._page(seat) if seat.showing else None,
            "back": bool(visited) and seat.showing != visited[0],
            "message": " ".join(said),
        }

    def _batches(self) -> pd.DataFrame:
        """Return the batches of all rounds, with a `vote` of 0 for each page that is not reshuffled."""
        sent = self.records.batches()
        return sent.assign(vote=sent.get("vote", 0)).fillna({"vote": 0})

    def _saved(self, name: str, batch: str) -> dict[str, str]:
        """Return a person's labels on a page that count, by item."""
        answers = self.records.answers()
        rows = answers[
            (answers["batch"] == batch) & (answers["worker"] == name) & (answers["status"] == "kept")
        ]
        return dict(rows[["item", "label"]].to_numpy())

    def _store(self, seat: Seat, batch: str, labels: list[str] | None) -> str:
        """Save a page's `labels` in its order, or with None skip the page. Say which was done."""
        records = self.records
        seat.ticks.pop(batch, None)
        seat.showing = ""
        if not labels and self._saved(seat.name, batch):
            return "Left as it was: the answers that you saved before still count."
        page = records.batches().query("batch == @batch")[["batch", "item"]]
        coded = records.settings.coding.coded(pd.Series(labels or [""] * len(page), dtype="str"))
        if page.empty or not seat.name or len(coded) != len(page) or (labels and coded.hasnans):
            raise DataError(
                f"Give a name, and one of {some(records.settings.classes, 20)} for all of {batch!r}."
            )
        now = pd.Timestamp.now("UTC").strftime(TIME_FORMAT)
        page = page.assign(
            worker=seat.name,
            label=as_text(coded).array,
            time=now,
            edited=now,
            status="kept" if labels else "cancelled",
            file=WIDGET_PAGES,
        )
        with records.locked():
            earlier = records.arrived().query("file == @WIDGET_PAGES")
            records.publish(WIDGET_PAGES, csv_bytes(pd.concat([earlier, page])))
        if not labels:
            return "Skipped. Back brings it up again."
        return "Noted for this practice only: it goes when the kernel stops." if self.practice else "Saved."

    def pages_for(self, name: str) -> pd.DataFrame:
        """Return the first row of each page that lacks votes, and that a person has not answered or skipped.

        Nobody is shown a paired experiment's focal item, or an item of a reshuffled page, a second time.
        """
        sent = self._batches()
        answers = self.records.answers().query("status != 'blank'")
        is_barred = sent["batch"].isin(answers["batch"][answers["worker"] == name])
        met = sent[is_barred]
        # A person who has begun one shuffle of a round gets only its pages. Pages from two shuffles could
        # show them an item twice, and would leave pages that nobody else could take.
        own_vote = sent["round"].map(met.groupby("round")["vote"].first())
        is_barred |= sent["vote"] != own_vote.fillna(sent["vote"])
        if "focal" in sent:
            is_barred |= sent["item"].isin(met["item"][met["focal"]])
            is_barred |= sent["focal"] & sent["item"].isin(met["item"])
        left = set(self.records.short_of_votes()["batch"]) - set(sent["batch"][is_barred])
        return sent[sent["batch"].isin(left)].drop_duplicates("batch")

    def _turn_to_open_page(self, seat: Seat) -> str:
        """Show the person a page that is left for them, and say how many are. If none is, return ""."""
        left = self.pages_for(seat.name)
        if left.empty:
            seat.showing = ""
            return ""
        vote_of = left.set_index("batch")["vote"]
        begun = [batch for batch in [seat.showing, *seat.ticks] if batch in vote_of]
        seat.showing = begun[0] if begun else self._least_taken(left, seat.name)
        return f"{count(vote_of.isin([0, vote_of[seat.showing]]).sum(), 'page')} left for you."

    def _least_taken(self, left: pd.DataFrame, name: str) -> str:
        """Choose the next batch for the person of this `name`, from the pages that are `left` for them.

        A page is full if it will have all its votes once the other people save what they have on screen. Full
        pages come last. Among the rest, the earliest round comes first, and within it the shuffle with the
        most pages that are not full. So two people who start together get different shuffles.
        """
        seats = map(read_seat, self.records.path.glob("seats/*.json"))
        on_screen = [{"worker": seat.name, "batch": seat.showing} for seat in seats if seat.name != name]
        taken = pd.concat([self.records.answers().query("status == 'kept'"), pd.DataFrame(on_screen)])
        left["full"] = workers_on(left, taken) >= left["votes"]
        left["n_free"] = (~left["full"]).groupby([left["round"], left["vote"]]).transform("sum")
        return left.sort_values(["full", "round", "n_free"], ascending=[True, True, False])["batch"].iloc[0]

    def _page(self, seat: Seat) -> dict[str, Any]:
        """Describe the page that a person is on: its `batch`, `place` in the round, `texts` and `labels`."""
        batch = seat.showing
        sent = self._batches()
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
