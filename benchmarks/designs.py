"""Simulated jobs as people really run them: second rounds, vendors, quizzes and abandoned pages.

Each design takes a `Run`, whose crowd may or may not have a page effect, and returns its judgments.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from .crowds import Crowd, World


class Run:
    """A crowd that answers one round after another. The seed also picks the layout, and what is recorded."""

    def __init__(self, seed, world=None):
        self.world = (world or World()).but(groups=seed % 16 < 8, n_items=2000, rate=0.2)
        self.crowd, self.rng = Crowd(self.world, seed), np.random.default_rng([seed, 9])
        self.reshuffled, self.has_gold, self.has_time = seed % 2 == 0, seed % 4 < 2, seed % 8 < 4
        self.items, self.parts, self.n_pages = np.arange(self.world.n_items), [], 0

    def pages(self, items, k, order=None):
        """Pages of k, within groups as far as the items allow, or else in this `order`."""
        order = self.crowd.group[items] + self.rng.random(len(items)) if order is None else order
        return items[np.argsort(order, kind="stable")][: len(items) // k * k].reshape(-1, k)

    def answer(self, pages, worker, batch, care=1.0):
        """`care` scales the workers' log-odds."""
        chance = self.crowd.chances(self.world, pages, worker)
        chance = expit(np.reshape(care, (-1, 1)) * np.log(chance / (1 - chance)))
        page, k = np.repeat(np.arange(len(pages)), pages.shape[1]), pages.shape[1]
        minute = self.n_pages + self.rng.permutation(len(pages))
        part = {"batch": batch[page], "worker": worker[page], "item": pages.ravel(), "time": minute[page]}
        part |= {"position": np.tile(np.arange(k) + 1, len(pages))}
        self.parts.append(pd.DataFrame(part).assign(label=(self.rng.random(pages.shape) < chance).ravel()))
        self.n_pages += len(pages)

    def ask(self, items, votes, k=5, *, workers=range(60), order=None, care=1.0):
        pages, workers = self.pages(items, k, order), np.array(workers)
        first, batch = self.rng.integers(len(workers), size=len(pages)), self.n_pages + np.arange(len(pages))
        for vote in range(votes if len(pages) else 0):
            if self.reshuffled:
                nearby = np.arange(pages.size) // (4 * k) + self.rng.random(pages.size)
                pages = self.pages(pages.ravel(), k, None if order is None else nearby)
                batch = self.n_pages + np.arange(len(pages))
            self.answer(pages, workers[(first + 7 * vote) % len(workers)], batch, care)

    def tally(self):
        """Each item's yeses and votes so far."""
        table = pd.concat(self.parts)
        return (np.bincount(table["item"], values, len(self.items)) for values in (table["label"], None))

    def judgments(self, *, needs_time=False):
        table = pd.concat(self.parts, ignore_index=True).astype({"label": int})
        table = table.assign(gold=self.crowd.gold[table["item"]], group=self.crowd.group[table["item"]])
        absent = ["gold"] * (not self.has_gold) + ["time"] * (not (self.has_time or needs_time))
        return table.drop(columns=absent)


def close_calls(run):
    """Three votes, and two more where they split."""
    run.ask(run.items, 3)
    yeses, votes = run.tally()
    run.ask(run.items[(yeses > 0) & (yeses < votes)], 2)
    return run.judgments()


def verified_flags(run):
    """One vote, and two more after a yes."""
    run.ask(run.items, 1)
    yeses, _ = run.tally()
    run.ask(run.items[yeses > 0], 2)
    return run.judgments()


def tie_breaks(run):
    """Two votes, and a third, on a page of its own, where they tie."""
    run.ask(run.items, 2)
    yeses, _ = run.tally()
    run.ask(run.items[yeses == 1], 1, k=1)
    return run.judgments()


def campaign_rounds(run):
    """Each round sends the items that are least sure, by a rough score and their votes so far."""
    score, lead = run.crowd.evidence + run.rng.normal(0, 2, len(run.items)), 0
    for _ in range(5):
        run.ask(np.argsort(np.abs(score + lead))[:500], 2)
        yeses, votes = run.tally()
        lead = 2 * yeses - votes
    return run.judgments()


def two_vendors(run):
    """A weaker pool of workers has the larger pages."""
    run.ask(run.items, 3, workers=range(30))
    run.ask(run.items, 3, k=10, workers=range(30, 60), care=0.5)
    return run.judgments()


def larger_pages_later(run):
    """The same workers get larger pages in a second week, when they have tired of the task."""
    run.ask(run.items, 3)
    run.ask(run.items, 3, k=10, care=0.5)
    return run.judgments(needs_time=True)


def quiz(run):
    """Each worker starts with a page of ten of the items, on which they take more care."""
    pages = run.rng.permutation(run.items)[:600].reshape(60, 10)
    run.answer(pages, np.arange(60), np.arange(60), care=3.0)
    run.ask(run.items, 3)
    return run.judgments()


def incomplete_pages(run):
    """A fixed order. One page in twenty is left half done, or half skipped, with mostly yeses."""
    run.reshuffled = False
    run.ask(run.items, 5, k=20)
    table = run.judgments()
    page = table.groupby(["batch", "worker"]).ngroup().to_numpy()
    hasty, kept = (run.rng.random(page.max() + 1)[page] for _ in range(2))
    late, hasty = table["position"] > 20 * kept, hasty < 0.05
    table["label"] |= hasty & (run.rng.random(len(table)) < 0.7)
    return table[~(hasty & np.where(page % 2, late, run.rng.random(len(table)) > kept))]


def left_after_a_yes(run, k=6, chance=0.3):
    """After each yes, a worker has this chance of leaving the page."""
    run.ask(run.items, 3, k=k)
    table = run.judgments().sort_values(["batch", "worker", "position"])
    leaves = table["label"] * (run.rng.random(len(table)) < chance)
    has_left = leaves.groupby([table["batch"], table["worker"]]).cumsum() > leaves
    return table[~has_left]


def sorted_second_pass(run):
    """Every item is seen again, with the pages sorted by the first answers."""
    run.ask(run.items, 2)
    yeses, _ = run.tally()
    run.ask(run.items, 2, order=yeses + run.rng.random(len(yeses)))
    return run.judgments(needs_time=True)


def until_two_ahead(run):
    """Votes are bought one at a time, until one answer is two ahead or there are eight."""
    run.ask(run.items, 2)
    for _ in range(6):
        yeses, votes = run.tally()
        run.ask(run.items[np.abs(2 * yeses - votes) < 2], 1)
    return run.judgments()


def redone_work(run):
    """What the least skilled third of the workers answered is sent again, in twos, to the best third."""
    run.ask(run.items, 2)
    table, by_skill = pd.concat(run.parts), np.argsort(run.crowd.skill)
    run.ask(table["item"][table["worker"].isin(by_skill[:20])].unique(), 1, k=2, workers=by_skill[40:])
    return run.judgments()


KNOWN = [
    close_calls,
    verified_flags,
    tie_breaks,
    campaign_rounds,
    two_vendors,
    larger_pages_later,
    quiz,
    incomplete_pages,
    left_after_a_yes,
]
INVENTED = [sorted_second_pass, until_two_ahead, redone_work]
