"""Simulated comments, features and a crowd that resemble those of the paper, Zhuang and Young (2015).

Positives are rare and sit together, a few strong features find them, and the whole crowd makes the same
errors. The numbers were set so that random picks (RND) score as in the paper's Table 2, before any other
strategy was run here. Tuning them on another strategy would void the comparison of strategies, which
`python -m benchmarks.paper_world` reports.
"""

from typing import Any

import numpy as np
import pandas as pd

from .crowd import SimulatedCrowd
from .example import CHOICES, comments, posts

# The share of posts that offer a job, and of their comments that ask for it.
JOB_POSTS = 0.04
SOLICITING = 0.6
# The share of each kind among the remaining comments. With `ACCEPTABLE`, they sum to 1.
INAPPROPRIATE = {
    "promotion": 0.014,
    "soliciting": 0.004,
    "greeting": 0.006,
    "bare link": 0.006,
    "abuse": 0.006,
}
ACCEPTABLE = {"reference": 0.003, "look-alike": 0.2, "opinion": 0.761}
# A typical worker's log-odds of a yes: a solicitation is a coin toss, and a harmless link is mostly flagged.
SHARED_ERRORS = {"soliciting": 0.0, "reference": 1.5}
# Each feature's noise has a t distribution, with this scale and these degrees of freedom.
NOISE = 0.08
TAILS = 2.5
PATTERNS = {
    "link": r"example\.\w+/|www\.",
    "contact details": r"@|555|message me|inbox me|my page|ask me how",
    "soliciting words": r"my profile|need a job|my cv|any opening|add me|investors|endorse|hire me",
    "selling words": r"we sell|get .*!|need .*\?|my course|our agency|follow my|a week|buy my",
    "prices": r"price|rates|shipping|\$|today only|on sale",
    "insults": r"you are|author is|would write|shut up|garbage|\bhere is",
    "greeting": r"^(?:hi|hello|hey|hiya|howdy|greetings|good \w+|dear all|happy new|have a nice)\b",
    "no full stop": r"[^.?!]$",
    "on topic": "|".join(CHOICES["topic"]),
    "praise": "|".join(CHOICES["good"]),
    "question": r"\?",
}
# The ridge penalty is 10⁻⁴ on the Weka toolkit's scale, where each feature has a variance of 1. Our
# features have a total variance of 1, so the penalty is divided by their number.
PAPER_RIDGE = 1e-4 / (len(PATTERNS) + 1)


def paper_items(n_items: int = 8727, *, seed: int = 0) -> pd.DataFrame:
    """Simulate comments like `example_items`'s. About 6% are inappropriate, many of them under job posts."""
    rng = np.random.default_rng(seed)
    post = posts(n_items, rng)
    topic = rng.choice(CHOICES["topic"], n_items)[post]
    offers_job = rng.random(n_items)[post] < JOB_POSTS
    shares = INAPPROPRIATE | ACCEPTABLE
    kind = rng.choice(list(shares), n_items, p=list(shares.values()))
    kind[offers_job & (rng.random(n_items) < SOLICITING)] = "soliciting"
    return comments(post, topic, kind, np.isin(kind, list(INAPPROPRIATE)), rng)


def paper_features(items: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
    """Return twelve standardised features, such as whether the text has a link, with heavy-tailed noise."""
    text = items.set_index("item")["text"].str.lower()
    features = pd.DataFrame({name: text.str.contains(p) for name, p in PATTERNS.items()}, dtype=float)
    features["length"] = np.log(text.str.len())
    features += NOISE * np.random.default_rng(seed).standard_t(TAILS, features.shape)
    return (features - features.mean()) / features.std()


def paper_crowd(items: pd.DataFrame, **options: Any) -> SimulatedCrowd:
    """Return a crowd that tends to answer a whole page alike, and in which all make the `SHARED_ERRORS`.

    `options` go to `SimulatedCrowd`.
    """
    evidence = items.set_index("item")["kind"].map(SHARED_ERRORS)
    usual: dict[str, Any] = {"bias": "polarised", "bias_strength": 2.0, "evidence": evidence}
    return SimulatedCrowd(items, **usual | options)
