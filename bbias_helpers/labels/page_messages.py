"""Belief propagation on pages whose votes depend on how many of their items are positive.

A state is an item's class and one of a few levels of noise that all its voters share. Arrays have the pages
last: (class, noise, place, pages), where a place is an item's rank among its page's items.

A page is k items that were shown together. The class is 0 (negative) or 1 (positive). The chance of an item's
votes depends on its own state and on how many of the page's other items are positive, as `page_model.py` sets
out. A message is what one page's votes say about the state of one of its items.
"""

import numpy as np


def _of_the_others(weight: np.ndarray) -> np.ndarray:
    """For each place, sum the product of the other places' weights over all the classes that they may have.

    `weight` and the result are (class, place, the page's total of positives, pages). Entry [c, p, t] of the
    result sums over the ways in which the other places bring the total to t, if place p has class c. A
    place's weight depends on that total, so the sums before and after a place are built for each total
    separately.
    """
    _, k, n_totals, n_pages = weight.shape
    # Axis 1 counts the positives so far.
    before = np.zeros((k, k, n_totals, n_pages))
    after = np.zeros((k, n_totals, n_totals, n_pages))
    before[0, 0] = 1
    after[-1] = np.eye(n_totals)[..., None]
    no, yes = weight
    for place in range(k - 1):
        before[place + 1] = before[place] * no[place]
        before[place + 1, 1:] += before[place, :-1] * yes[place]
    for place in range(k - 1, 0, -1):
        after[place - 1] = after[place] * no[place]
        after[place - 1, :-1] += after[place, 1:] * yes[place]
    return np.stack([np.einsum("pctn,pctn->ptn", before, after[:, own : own + k]) for own in (0, 1)])


def pass_messages(likelihood: np.ndarray, belief: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return what each page's votes say of its items, summed exactly over the classes of all of them.

    Parameters
    ----------
    likelihood : ndarray
        (class, noise, positives among the others, place, pages): the chance of the place's votes.
    belief : ndarray
        (class, noise, place, pages): the chance of each state, given everything but this page.

    Returns
    -------
    message : ndarray
        Like `belief`: the log-likelihood of the page's votes under each state, less its mean under `belief`.
    joint : ndarray
        Like `likelihood`: the posterior of each state together with the number of positives beside it.
    log_likelihood : float
        Of all these pages' votes, under `belief`.
    """
    k = likelihood.shape[2]
    belief = belief[:, :, None]
    weight = np.zeros((2, k, k + 1, likelihood.shape[-1]))
    no, yes = (belief * likelihood).sum(axis=1).swapaxes(1, 2)
    weight[0, :, :k] = no
    weight[1, :, 1:] = yes  # a positive adds one to the page's total
    others = _of_the_others(weight).swapaxes(1, 2)
    joint = likelihood * np.stack([others[0, :k], others[1, 1:]])[:, None]
    evidence = (joint * belief).sum(axis=(0, 1, 2)) + 1e-300
    joint /= evidence
    return np.log(joint.sum(axis=2) + 1e-300), joint * belief, np.log(evidence[0]).sum()
