"""Dawid and Skene's model of workers' errors, fitted by expectation-maximisation (EM).

Each item i has an unknown class c, and each worker w has a confusion matrix: the chance e_w(a | c) of giving
the answer a to an item of class c. With the classes' shares p(c), Bayes' rule gives

    P(c | the votes on i)  ∝  p(c) × Π_w e_w(a_iw | c).

The E step works out this posterior, and from it the expected counts of each kind of answer. The M step fits
p and the matrices to those counts. This model differs from the original in three ways.

1. The matrices share their parameters, so that a worker with few answers is much like the crowd:

       e_w(a | c)  ∝  exp(crowd[c, a] + bias[a, w] + (skill[c, w] if a = c)).

   Bias and skill have normal priors, whose variances are estimated. Memory grows with classes × workers.
2. A busy worker also gets a whole matrix, as ordered classes and a worker's own confusions need. Each of its
   rows has a Dirichlet prior around the row above, with the weight that makes the votes likeliest.
3. An item is either usual or hard. On a hard one, workers answer by their bias alone. Without this, split
   votes would count as independent evidence, and the probabilities would be too sure. A hard item gets the
   label of a usual one, with far more doubt.

Gold is an item's known class. The prevalence is each class's share of the items. A lone vote is one whose
item has no other voter and no gold. `m` is the number of classes. `votes.tally` is (classes, items) and
counts the votes, and `votes.met` is (items, workers) and marks who answered what.

Arrays
------
posterior, prior_weight : (classes, items)
evidence : (classes, items)
    The log-likelihood of an item's votes if it is usual and of that class, less that if it is hard.
usual : (classes, items)
    The part of the posterior in which the item is usual.

References
----------
Dawid, A. P. and Skene, A. M. (1979). Maximum likelihood estimation of observer error-rates using the EM
algorithm. Applied Statistics, 28(1), 20–28.
"""

from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, gammaln, logit, softmax

from ..tables import Votes, indicators

# These were chosen on other seeds of `benchmarks.labels sweep`, and on the real jobs there.
ASSUMED_USUAL = 0.8  # the prior share of usual items
ASSUMED_ITEMS = 200  # the weight of that prior
HARD_ITEM_POWER = 0.1  # the power to which a hard item's odds are raised
VOTES_WEIGHT = 0.2  # of the plain vote shares in the prevalence, which keeps a weak crowd's from collapsing
MOST_VOTES = 2  # an item counts for at most this many times the median item's votes
SHARES_ERROR = 0.25  # of a class's log share, which votes cannot tell from how often workers miss the class
LEAST_KEPT = 0.3  # shrinking keeps at least this much of the differences between those shares

ASSUMED_LOG_ODDS = 1.7  # of a right answer, in a crowd whose votes cannot be checked against anything
ASSUMED_VARIANCE = 0.3  # the prior variance of each of the workers' terms
ASSUMED_WORKERS = 4  # the weight of that prior
# Votes can hardly tell a rare class from the errors on a common one. So each class's row of the crowd's
# matrix is drawn toward the other rows, by a prior that grows with the items that could pass for that class.
# A common class, or one of many, is left nearly free, as ordered classes need.
CROWD_PRECISION = 2.0
RARE_CLASS_PRECISION = 0.2
# Workers who hardly ever miss the common class may still often miss a rare one. So that prior is centred on
# at most these log-odds of a right answer, which are 90%.
MOST_LOG_ODDS = 2.15

ANSWERS_A_CELL = 5  # a worker is busy with this many answers for each cell of a matrix
DIRICHLET_WEIGHTS = (10, 30, 100, 300, 10_000)  # to choose from, in answers
NEWTON_STEPS = 2  # for the workers, in each M step
TOLERANCE = 3e-3  # EM stops when the mean change of an item's posterior is below this


class Counts(NamedTuple):
    """The expected counts that the E step hands to the M step."""

    answered: np.ndarray  # (answers, workers): all votes
    met: np.ndarray  # (classes, workers): votes on usual items
    right: np.ndarray  # (classes, workers): those of them that were right
    confused: np.ndarray  # (classes, answers): the same votes, for the whole crowd
    busy: np.ndarray  # (busy workers × answers, classes): the same votes, for each busy worker
    items: np.ndarray  # (classes,): usual items that have no gold
    voted: np.ndarray  # (classes,): the vote shares of those items


def _variance(terms: np.ndarray, measured: np.ndarray) -> float:
    """Return a new estimate of the prior variance of some workers' `terms` (their biases or skills).

    This is MacKay's update: the sum of squares over the effective number of terms. `measured` runs from 0 for
    a term that only the prior decides to 1 for one that only the data decide.
    """
    return ((terms**2).sum() + ASSUMED_WORKERS * ASSUMED_VARIANCE) / (measured.sum() + ASSUMED_WORKERS)


def _centred(terms: np.ndarray, measured: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the `terms` (classes, workers), shifted so that each row's mean by `weight` is 0.

    What all workers do belongs in the crowd's matrix. Each term moves in proportion to `measured`, the share
    of it that the data decide, so that a worker with few answers stays near 0.
    """
    mean = (weight * terms).sum(axis=1) / ((weight * measured).sum(axis=1) + 1e-9)
    return terms - measured * mean[:, None]


def _shrunk_shares(counts: np.ndarray) -> np.ndarray:
    """Return the classes' shares, shrunk toward even ones by James and Stein's rule from four classes on."""
    logs = np.log(counts)
    logs -= logs.mean()
    noise = max(len(logs) - 3, 0) * SHARES_ERROR**2
    return softmax(max(1 - noise / (logs @ logs + 1e-9), LEAST_KEPT) * logs)


class Workers:
    """The confusion matrices for m classes: `crowd` is (m, m), and `bias` and `skill` are (m, workers).

    Each `update_` method takes one Newton step toward the mode of the posterior.
    """

    def __init__(self, m: int, n_workers: int) -> None:
        self.m = m
        self.diagonal = np.eye(m, dtype=bool)
        self.assumed_log_odds = ASSUMED_LOG_ODDS + np.log(m - 1)
        self.crowd = self.assumed_log_odds * self.diagonal
        self.bias = self.skill = np.zeros((m, n_workers))
        self.bias_variance = self.general_variance = self.specific_variance = ASSUMED_VARIANCE

    def _error_odds(self) -> np.ndarray:
        """Return the crowd's odds of each wrong answer, as (classes, answers) with 0 for the right one."""
        return np.exp(self.crowd) * ~self.diagonal

    def odds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the odds of the right answer to a usual item, and all answers' total: (classes, workers)."""
        right = np.exp(self.crowd.diagonal()[:, None] + self.bias + self.skill)
        return right, right + self._error_odds() @ np.exp(self.bias)

    def update_skill(self, counts: Counts) -> None:
        """Update the skills. Each is a common part, a worker's general skill and a class-specific one."""
        right, total = self.odds()
        expected = counts.met * right / total
        curvature = expected * (1 - right / total)
        # The Newton step's target, times the curvature. The clip keeps a step from overshooting.
        target = curvature * self.skill + np.clip(counts.right - expected, -curvature - 2, curvature + 2)

        # Integrate out the class-specific skills and then the general skills, and solve on the way back.
        unmeasured = 1 / (1 + self.specific_variance * curvature)
        information = (unmeasured * curvature).sum(axis=0)
        evidence = (unmeasured * target).sum(axis=0)
        shrunk = 1 / (1 + self.general_variance * information)
        log_odds = self.crowd[self.diagonal].mean() - self.crowd[~self.diagonal].mean()
        common = (shrunk @ evidence + self.assumed_log_odds - log_odds) / (shrunk @ information + 1)
        general = self.general_variance * shrunk * (evidence - information * common)
        specific = self.specific_variance * unmeasured * (target - curvature * (general + common))
        specific = _centred(specific, 1 - unmeasured, curvature)

        self.skill = general + specific
        self.crowd = self.crowd + common * self.diagonal
        self.general_variance = _variance(general, 1 - shrunk)
        self.specific_variance = _variance(specific, 1 - unmeasured)

    def update_bias(self, counts: Counts) -> None:
        """Update the biases, from the votes on usual and on hard items."""
        right, total = self.odds()
        odds = np.exp(self.bias)
        errors = self._error_odds().T
        rate = counts.met / total
        guess = odds / odds.sum(axis=0)
        n_guessed = (counts.answered - counts.met).sum(axis=0)
        expected = rate * right + errors @ rate * odds + n_guessed * guess
        squares = rate / total * right**2 + errors**2 @ (rate / total) * odds**2 + n_guessed * guess**2

        # Raising one answer's odds lowers the others', so with m answers each needs (m − 1)/m of its step.
        damping = 1 - 1 / self.m
        precision = 1 / self.bias_variance
        curvature = (expected - squares) / damping + precision
        step = (counts.answered - expected - precision * self.bias) / curvature
        measured = 1 - precision / curvature
        self.bias = _centred(self.bias + step.clip(-1, 1), measured, curvature)
        self.bias_variance = _variance(self.bias, measured * damping)

    def update_crowd(self, counts: Counts) -> None:
        """Update the crowd's matrix, under a prior that draws its rows toward each other."""
        m = self.m
        right, total = self.odds()
        rate = counts.met / total
        expected = rate @ np.exp(self.bias).T * self._error_odds() + np.diag((rate * right).sum(axis=1))
        size = expected.sum(axis=1, keepdims=True) + 1e-9
        curvature = expected * (1 - expected / size) * m / (m - 1)

        floor = CROWD_PRECISION * np.log2(m)
        rarity = (size.sum() - size) / (m - 1) / size  # the size of another class, over this one's
        precision = floor + RARE_CLASS_PRECISION * curvature * rarity / (m - 1)
        on = np.average(self.crowd, weights=(floor + curvature) * self.diagonal)
        off = np.average(self.crowd, weights=(floor + curvature) * ~self.diagonal)
        surplus = max(on - off - np.log(m - 1) - MOST_LOG_ODDS, 0)
        centre = np.where(self.diagonal, on, off) - surplus * (self.diagonal - 1 / m)

        gradient = counts.confused - expected - precision * (self.crowd - centre)
        self.crowd = self.crowd + np.clip(gradient / (curvature + precision), -1, 1)

    def whole_matrices(self, busy: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Fit a matrix to each `busy` worker, and return the logs of its chances over the shared model's.

        `seen` counts their votes. It and the result are (busy workers × answers, classes).
        """
        seen = seen.reshape(-1, self.m, self.m)
        total = seen.sum(axis=1, keepdims=True)
        skill = self.diagonal * self.skill.T[busy, None]
        expected = softmax(self.crowd.T + self.bias.T[busy, :, None] + skill, axis=1)

        def log_likelihood(weight: float) -> float:
            """Return the Dirichlet-multinomial log-likelihood of the votes, under a prior of this weight."""
            cells = gammaln(seen + weight * expected) - gammaln(weight * expected)
            return cells.sum() + (gammaln(weight) - gammaln(total + weight)).sum()

        weight = max(DIRICHLET_WEIGHTS, key=log_likelihood)
        return np.log((seen / expected + weight) / (total + weight)).reshape(-1, self.m)


class DawidSkene:
    """The model of one job. Call `fit` to run EM.

    Parameters
    ----------
    votes : Votes
    gold : ndarray
        Each item's known class, or -1.
    alike : bool
        Whether all workers are taken to have the crowd's confusion matrix.

    Attributes
    ----------
    without_gold : ndarray
        The posterior, had the item's own gold been unknown. It starts as the shares of the votes.
    prior_weight : ndarray
        Multiplies the prior of each item's class, as its features or its group may.
    check_weight : ndarray
        How much each item counts in a check of the model. It is 0 for one with a lone vote and no gold.
    page_shift : ndarray or None
        (classes, votes): what the rest of its page adds to each vote's evidence.
    page_guessing : ndarray or float
        What the rest of its page adds to each vote's log chance on a hard item.
    """

    page_shift: Any = None
    page_guessing: Any = 0

    def __init__(self, votes: Votes, gold: np.ndarray, alike: bool = False) -> None:
        self.votes = votes
        self.gold = gold
        self.alike = alike
        m = votes.n_classes
        n_voters = votes.n_voters
        # Gold is left out of the prevalence because it is often chosen by class, as a list of known spam is.
        self.lacks_gold = gold < 0

        # Lone votes cannot measure a worker. But where a first vote decides whether an item gets more,
        # leaving them out would bias the others. So they count if any item of the job's own has several.
        self.lone = (n_voters == 1) & self.lacks_gold
        capped = np.minimum(MOST_VOTES * max(np.median(n_voters), 3) / n_voters, 1)
        self.check_weight = capped * ~self.lone
        self.item_weight = capped if (self.lacks_gold & ~self.lone).any() else self.check_weight

        self.answered = votes.sum_by_worker(self.item_weight)
        self.workers = Workers(m, len(votes.names))
        # With two classes, bias and skill already make a whole matrix.
        self.busy = (np.bincount(votes.worker, votes.weight) >= ANSWERS_A_CELL * m**2) & (m > 2 and not alike)
        self.prior_weight = np.broadcast_to(1.0, (m, len(gold)))
        self.without_gold = votes.tally / n_voters
        self._count(ASSUMED_USUAL * self.posterior)

    def copy(self) -> Self:
        """Return a model to try a change on. Fitting replaces arrays and never writes into them."""
        other = copy(self)
        other.workers = copy(self.workers)
        return other

    def fit(self, steps: int = 100) -> Self:
        """Run EM until the posterior stops changing. A second call goes on from where the first ended."""
        for _ in range(steps):
            before = self.without_gold
            self.m_step()
            self.e_step()
            if abs(self.without_gold - before).sum() < TOLERANCE * len(self.gold):
                break
        return self

    def e_step(self) -> None:
        """Update the posterior and the expected counts."""
        evidence = self.evidence(self.votes)
        # Gold fixes an item's class, and leaves open whether it is hard.
        known = np.flatnonzero(~self.lacks_gold)
        known_is_usual = expit(evidence[self.gold[known], known] + self.usual_odds)
        # Against a lone vote, the prior counts only as far as the workers have been measured.
        lone = np.flatnonzero(self.lone)
        unmeasured = ASSUMED_ITEMS / (ASSUMED_ITEMS + len(self.gold) - len(lone))
        discounted = evidence[:, lone] - unmeasured * np.log(self.class_shares)[:, None]

        usual, posterior = self.bayes(evidence, self.prior_weight)
        _, posterior[:, lone] = self.bayes(discounted, self.prior_weight[:, lone] ** (1 - unmeasured))
        self.without_gold = posterior
        usual[:, known] = 0
        usual[self.gold[known], known] = known_is_usual
        self._count(usual)

    def _count(self, usual: np.ndarray) -> None:
        """Set the expected counts, from the chance that each item is `usual` and of each class."""
        votes = self.votes
        weighted = usual * self.item_weight
        self.counts = Counts(
            answered=self.answered,
            met=weighted @ votes.met,
            right=votes.sum_by_worker(weighted),
            confused=weighted @ votes.tally.T,
            busy=self._busy_answers(votes).T @ weighted.T,
            items=usual @ self.lacks_gold,
            voted=votes.tally @ (usual.sum(axis=0) * self.lacks_gold / votes.n_voters),
        )

    def m_step(self) -> None:
        """Fit the confusion matrices, and the shares of hard items and of the classes, to the counts."""
        counts = self.counts
        workers = self.workers
        for _ in range(NEWTON_STEPS):
            if not self.alike:
                workers.update_skill(counts)
                workers.update_bias(counts)
            workers.update_crowd(counts)
        if self.busy.any():
            self.whole_matrices = workers.whole_matrices(self.busy, counts.busy)
        n_usual = counts.items.sum() + ASSUMED_USUAL * ASSUMED_ITEMS
        self.usual_odds = logit(n_usual / (self.lacks_gold.sum() + ASSUMED_ITEMS))
        # Twenty imaginary items, split as the prevalence is, keep every class's count above 0.
        self.class_shares = _shrunk_shares(
            counts.items + VOTES_WEIGHT * counts.voted + 20 * self.prevalence()
        )

    def evidence(self, votes: Votes) -> np.ndarray:
        """Return the `evidence` of these votes, as (classes, items). The module's docstring defines it."""
        workers = self.workers
        _, total = workers.odds()
        normaliser = np.log(np.exp(workers.bias).sum(axis=0) / total)
        evidence = workers.crowd @ votes.tally + votes.sum_by_item(workers.skill) + normaliser @ votes.met.T
        if self.busy.any():
            evidence += (self._busy_answers(votes) @ self.whole_matrices).T
        if self.page_shift is not None:
            evidence += self.page_shift[:, votes.rows] @ indicators(votes.item)
        return evidence

    def bayes(self, evidence: np.ndarray, prior_weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `usual` and the posterior, with gold unknown. To save memory, this overwrites `evidence`."""
        evidence += np.log(self.class_shares)[:, None]
        top = evidence.max(axis=0)
        evidence -= top
        hard = np.exp(HARD_ITEM_POWER * evidence)
        usual = np.exp(evidence, out=evidence)
        # `usual_odds` is the prior log-odds that an item is usual. `is_usual` is the chance that the item is
        # usual and not hard, if its likeliest class is the only other choice.
        is_usual = expit(top + self.usual_odds)
        usual *= is_usual
        hard *= (1 - is_usual) / hard.sum(axis=0)
        posterior = (usual + hard) * prior_weight
        total = posterior.sum(axis=0)
        usual *= prior_weight
        usual /= total
        posterior /= total
        return usual, posterior

    def _busy_answers(self, votes: Votes) -> sparse.coo_array:
        """Return the busy workers' votes as a matrix of (items, busy workers × answers)."""
        rows = np.flatnonzero(self.busy[votes.worker])
        column = (self.busy.cumsum() - 1)[votes.worker[rows]] * votes.n_classes + votes.label[rows]
        shape = len(votes.ids), self.busy.sum() * votes.n_classes
        return sparse.coo_array((votes.weight[rows], (votes.item[rows], column)), shape)

    @property
    def posterior(self) -> np.ndarray:
        """The chance of each class for each item, given its votes and any gold."""
        return np.where(self.lacks_gold, self.without_gold, self.gold == np.arange(self.workers.m)[:, None])

    def prevalence(self) -> np.ndarray:
        """Return each class's share of the items that have no gold."""
        counted = self.without_gold @ self.lacks_gold + 1
        return counted / counted.sum()
