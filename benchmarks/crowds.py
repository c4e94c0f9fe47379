"""Simulated jobs for the audit's benchmarks, written apart from the package's own crowd.

Each answer's chance of a yes is known, so the true effects and the true harm can be worked out.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from bbias_helpers.paper import counts


@dataclass(frozen=True)
class World:
    """`kind` is an effect of this `strength`. A `style` of answering may differ from our replica's."""

    kind: str = "none"
    strength: float = 0.0
    style: str = "logit"  # or "probit" with heavy-tailed items, or "model": one nearly consistent worker
    n_items: int = 1000
    k: int = 5
    votes: int = 5
    layout: str = (
        "fixed"  # or "shuffled", "reshuffled", "mixed" (reshuffled across groups), or "sizes" (1 to k)
    )
    groups: bool = True
    rate: float = 0.3
    n_workers: int = 60

    def but(self, **changes):
        return replace(self, **changes)


class Crowd:
    """The items and workers of one seed, which stay the same whatever the effect and the layout."""

    def __init__(self, world, seed):
        self.world, self.seed, rng = world, seed, np.random.default_rng([seed, 3])
        n = world.n_items
        self.group = np.arange(n) // max(20, 2 * world.k) * world.groups
        lean = rng.normal(0, 1.0, n)[self.group] * world.groups
        self.gold = (rng.random(n) < expit(np.log(world.rate / (1 - world.rate)) + lean)).astype(int)
        noise = rng.standard_t(4, n) if world.style == "probit" else rng.normal(0, 1.1, n)
        self.evidence = 4 * self.gold - 2 + noise
        self.lean, self.skill = rng.normal(0, 0.7, world.n_workers), rng.lognormal(0, 0.35, world.n_workers)
        if world.style == "model":
            self.lean, self.skill = np.zeros(world.n_workers), np.full(world.n_workers, 2.5)

    def pages(self, world):
        """(items, workers) for each vote. Items are (pages, slots)."""
        rng, n = np.random.default_rng([self.seed, 4]), world.n_items
        fixed, first = np.argsort(self.group + rng.random(n)), rng.integers(world.n_workers, size=n)
        for vote in range(world.votes):
            k = [1, world.k, world.k // 2][vote % 3] if world.layout == "sizes" else world.k
            order = np.argsort(self.group * (world.layout != "mixed") + rng.random(n))
            items = (fixed if world.layout in ("fixed", "shuffled") else order).reshape(-1, k)
            if world.layout == "shuffled":
                items = rng.permuted(items, axis=1)
            yield items, (first[: len(items)] + 7 * vote) % world.n_workers

    def chances(self, world, items, worker, evidence=None):
        """Each answer's chance of a yes, before any coupling. `evidence` may stand in for the page-mates'."""
        own, k, s = self.evidence[items], items.shape[1], world.strength
        seen = (own if evidence is None else evidence) - self.evidence.mean()
        down, shift, toss = np.linspace(0, 1, k), np.zeros(items.shape), np.zeros(items.shape)
        if world.kind == "context":
            shift += s * (seen.sum(axis=1, keepdims=True) - seen) / max(k - 1, 1)
        elif world.kind == "previous":
            shift[:, 1:] += s * seen[:, :-1]
        elif world.kind == "last slot":
            shift[:, -1] += s
        elif world.kind == "fatigue":
            toss += s * down
        elif world.kind == "size":
            own = own * k**-s
        logit = self.lean[worker, None] + self.skill[worker, None] * (own + shift)
        chance = ndtr(logit / 1.7) if world.style == "probit" else expit(logit)
        return ((1 - toss) * chance + toss / 2).clip(1e-9, 1 - 1e-9)

    def judgments(self, world=None, luck=0):
        world, parts = world or self.world, []
        rng = np.random.default_rng([self.seed, 5, luck])
        for vote, (items, worker) in enumerate(self.pages(world)):
            chance, (n_pages, k) = self.chances(world, items, worker), items.shape
            if world.kind == "coupling":
                logits = counts.binary(np.log(chance / (1 - chance)))
                label = counts.sample(logits, -world.strength * counts.bias_shape(k), rng)
            else:
                label = rng.random(items.shape) < chance
            page = np.repeat(np.arange(n_pages), k)
            part = {"batch": vote * world.n_items + page, "worker": worker[page] * (world.style != "model")}
            part |= {
                "item": items.ravel(),
                "position": np.tile(np.arange(k) + 1, n_pages),
                "label": label.ravel(),
            }
            parts.append(pd.DataFrame(part))
        table = pd.concat(parts, ignore_index=True).astype({"label": int})
        return table.assign(gold=self.gold[table["item"]], group=self.group[table["item"]], dealt="random")

    def wrong(self, world=None, luck=0):
        """Majority-vote labels per 1,000 that are wrong. A tie is half wrong."""
        share = self.judgments(world, luck).groupby("item")["label"].mean().to_numpy()
        return 1000 * np.abs((1 + np.sign(share - 0.5)) / 2 - self.gold).mean()

    def expected_wrong(self, world, n=8):
        return np.mean([self.wrong(world, luck) for luck in range(1, n + 1)])

    def true_effect(self):
        """The planted effect in points, as `page_effects` defines it, by changing each answer's page."""
        world, none, rng = self.world, self.world.but(kind="none"), np.random.default_rng(0)
        items, worker = (
            np.concatenate(part) for part in zip(*self.pages(world.but(layout="reshuffled")), strict=True)
        )
        chance, sign = self.chances(world, items, worker), 1 - 2 * self.gold[items]
        if world.kind == "coupling":
            coupled = self.judgments(world.but(layout="reshuffled"))["label"].to_numpy().reshape(items.shape)
            pull = (
                0.8 * world.strength * ((coupled.sum(axis=1, keepdims=True) - coupled) / (world.k - 1) - 0.5)
            )
            chance = expit(np.log(chance / (1 - chance)) + pull)
            return 100 * 0.8 * world.strength * np.mean(chance * (1 - chance))
        if world.kind == "size":
            alone = self.chances(none, items, worker)
            return 100 * np.mean(sign * (chance - alone))
        if world.kind == "last slot":
            return 100 * np.mean((chance - self.chances(none, items, worker))[:, -1])
        if world.kind == "fatigue":
            return 100 * np.mean((sign * (chance - self.chances(none, items, worker)))[:, -1])
        # Make the first item of each page a random positive, then a random negative, and watch the second.
        # Twenty times over, or this truth would have noise of its own.
        rates, items, worker = [], np.tile(items, (20, 1)), np.tile(worker, 20)
        for gold in (1, 0):
            evidence = self.evidence[items]
            evidence[:, 0] = rng.choice(self.evidence[self.gold == gold], len(items))
            rates.append(self.chances(world, items, worker, evidence)[:, 1].mean())
        return 100 * (rates[0] - rates[1]) * (world.k - 1 if world.kind == "context" else 1)
