"""The built-in example: simulated comments on the posts of a professional network."""

import re

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ..tables.checks import check

# `|` separates alternatives, and a word in braces is drawn from the entry of that name.
PHRASES = {
    "topic": "hiring|remote work|leadership|pricing|burnout|mentoring|sales|design reviews|negotiation|"
    "customer support|marketing|career breaks|budgets|onboarding|public speaking|feedback|start-ups|"
    "investing|logistics|data privacy|team culture|interviews|training|insurance|small business loans",
    "role": "engineer|nurse|teacher|manager|recruiter|accountant|designer|driver|analyst|welder|founder|chef",
    "good": "useful|honest|timely|clear|practical|thoughtful|refreshing|sensible|great|excellent|nice",
    "piece": "article|post|piece|summary|list|story|advice|read",
    "time": "last year|in my first job|this week|years ago|last month|during the merger|at my old firm",
    "group": "my team|our clients|the new hires|my students|the board|my colleagues|our suppliers",
    "goods": "watches|SEO packages|logos|steel pipes|followers|essays|crypto signals|diet pills|web sites|"
    "office chairs|CV templates|solar panels|sales leads|phone cases|holiday homes|forex robots|T-shirts",
    "deal": "half price|at the lowest rates|with free shipping|from $9|today only|at factory prices|on sale",
    "link": "{host}/{word}|https://{host}/{word}|www.{host}|http://{host}/{word}-{word}",
    "host": "example.com|example.org|example.net|blog.example.com|video.example.net|shop.example.org",
    "word": "report|offer|watch|guide|home|jobs|study|notes|start|best|talk|news",
    "mail": "info@example.com|sales@example.org|me@example.net|jobs@example.com",
    "contact": "write to {mail}|message me|see {link}|call 555-0100|inbox me|details on my page|ask me how",
    "hello": "hi|hello|good morning|hey|greetings|good day|good evening|dear all|hiya|howdy",
    "rude": "clueless|a fraud|a joke|an idiot|pathetic|a clown|useless|a muppet|full of it|a waste of space",
    "filler": "Just my view.|Thanks.|Food for thought.|Have a good week.|Really.|Who else?|Keep going.|"
    "That is all.|Best wishes.|Think about it.|Cheers.|No joke.",
    "opinion": "{good} {piece} on {topic}.|I learned this about {topic} the hard way {time}.|"
    "As a {role} I see this every day.|I will share this with {group}.|"
    "The part about {topic} matches what {group} told me {time}.|Thanks for the {good} {piece}.|"
    "We changed our approach to {topic} {time} and it helped.|{topic} is mostly about listening.|"
    "How does this apply to a {role}?|Is there any data on {topic}?|"
    "I disagree: {topic} depends on the size of the company.|Not sure this holds for {group}.|So true.|"
    "Well said.",
    "look-alike": "{hello}, could you say more about {topic}?|"
    "We bought {goods} {deal} {time} and regretted it.|"
    "I always check a profile before I offer a job.|My first boss called me {rude}, and I stayed too long.|"
    "The study behind this is at {link}, and it is less clear on {topic}.|"
    "I felt like {rude} {time} when I got {topic} wrong.|People who sell {goods} should read this.|"
    "Please write more on {topic}, I am interested.|Looking for a job as a {role} taught me patience.|"
    "{hello} and thanks for the {good} {piece}.|Free advice on {topic} is rarely this {good}.",
    "promotion": "We sell {goods} {deal}, {contact}.|Get {goods} {deal}!|Need {goods}? {contact}.|"
    "My course on {topic} is {deal}: {contact}.|Our agency fixes {topic} for you, {contact}.|"
    "Follow my page for {goods}.|I make $900 a week with {goods}, {contact}.|Buy my book on {topic}.",
    "soliciting": "Please check my profile, I am a {role}.|I need a job as a {role}, {contact}.|"
    "Interested, please see my CV.|Any opening for a {role}? {contact}.|Add me, I accept all invitations.|"
    "Seeking investors for {goods}, {contact}.|Kindly endorse me for {topic}.|Hire me, "
    "ready to move anywhere.",
    "greeting": "{hello}|{hello} everyone|{hello} friends, how are you|{hello} {hello}|{hello} from a {role}|"
    "happy new year to all|have a nice day dear",
    "bare link": "{link}|{link} {link}|{mail}|see {link}|{link} {word}",
    "abuse": "You are {rude}.|The author is {rude}.|Only {rude} would write this about {topic}.|"
    "Shut up about {topic}.|What garbage, get lost.|Every {role} here is {rude}.",
    "reference": "The study behind this is at {link}.|There is more on {topic} at {link}.|"
    "{good} {piece}. The numbers are at {link}.|For the other side, see {link}.",
    "ambiguous": "I wrote about {topic} too: {link}|Something related: {link}|"
    "As a {role} I help with {topic}, happy to talk.|This {piece} is a bit of a joke.|"
    "{hello}, {good} {piece}.|I would love to work on {topic} with you.|"
    "We built a tool for {topic} {time}.|Nonsense. Ask any {role}.",
}
# The kinds of inappropriate comment, and the share of each.
INAPPROPRIATE = {"promotion": 0.3, "soliciting": 0.27, "greeting": 0.14, "bare link": 0.12, "abuse": 0.17}
SLOT = re.compile(r"{(.+?)}")
CHOICES = {name: text.split("|") for name, text in PHRASES.items()}


def _comment(kind: str, topic: str, rng: np.random.Generator) -> str:
    """Write one comment of a `kind` in `PHRASES`, mostly on its post's `topic`, with a few typing slips."""

    def say(name: str) -> str:
        """Draw one of the phrases under this name, and fill in its slots."""
        if name == "topic" and rng.random() < 0.7:
            return topic
        choices = CHOICES[name]
        # The power 1.5 makes earlier phrases commoner, so a classifier needs many labels to meet them all.
        return SLOT.sub(lambda slot: say(slot[1]), choices[int(len(choices) * rng.random() ** 1.5)])

    sentences = [say(kind)]
    if kind not in ("greeting", "bare link"):
        # Mix the sentence that decides the comment's class with some harmless ones.
        for _ in range(rng.poisson(0.7)):
            sentences.append(say("opinion" if rng.integers(3) < 2 else "look-alike"))
        rng.shuffle(sentences)
        filler = say("filler")
        if rng.random() < 0.25:
            sentences.append(filler)
    text = " ".join(s if s.startswith(("http", "www")) else s[0].upper() + s[1:] for s in sentences)
    text = re.sub(r"\ba (?=[aeio])", "an ", text)
    length = len(text)
    for _ in range(rng.poisson(length / 120)):
        slip = rng.integers(1, length)
        text = text[:slip] + text[slip + 1 :]
    return text.lower() if rng.random() < 0.15 else text


def posts(n_items: int, rng: np.random.Generator) -> np.ndarray:
    """Draw the number of each comment's post. Posts have six comments or more, and a few have very many."""
    post_size = 6 + rng.lognormal(1.8, 1.05, n_items).astype(int)
    return np.repeat(np.arange(n_items), post_size)[:n_items]


def comments(
    post: np.ndarray, topic: np.ndarray, kind: np.ndarray, gold: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Return the table of items, with a comment written for each `kind` in `PHRASES`."""
    items = pd.DataFrame({"item": [f"c{number:05d}" for number in range(1, len(post) + 1)]})
    items["group"] = [f"post{number + 1:04d}" for number in post]
    items["text"] = [_comment(*about, rng) for about in zip(kind, topic, strict=True)]
    return items.assign(gold=pd.array(gold.astype(int), dtype="Int64"), kind=kind)


def plain_items(n_items: int = 5000, *, seed: int = 0) -> pd.DataFrame:
    """Simulate items with gold and no text, in groups of 20 whose shares of positives vary around 30%."""
    rng = np.random.default_rng(seed)
    group = np.arange(n_items) // 20
    gold = rng.random(n_items) < expit(rng.normal(logit(0.3), 1.2, n_items))[group]
    return pd.DataFrame({"item": np.arange(n_items), "group": group, "gold": gold.astype(int)})


def example_items(n_items: int = 8727, *, positive_rate: float = 0.15, seed: int = 0) -> pd.DataFrame:
    """Simulate comments on the posts of a professional network, some of which are inappropriate.

    Parameters
    ----------
    n_items : int, default 8727
        The number of comments. The default is the paper's.
    positive_rate : float, default 0.15
        The share of inappropriate comments under the median post. Posts differ in how many they draw.
    seed : int, default 0
        The same seed gives the same comments.

    Returns
    -------
    DataFrame
        A row for each comment, with its id in `item`, its post in `group`, its `text`, and its `kind`, such
        as "promotion". `gold` is 1 if it is inappropriate. A comment that is marked `ambiguous` is
        inappropriate half the time, whatever its words.

    Examples
    --------
    >>> import bbias_helpers as bb
    >>> bb.example_items(100).columns.tolist()
    ['item', 'group', 'text', 'gold', 'kind', 'ambiguous']
    """
    check(n_items=n_items, positive_rate=positive_rate, seed=seed)
    rng = np.random.default_rng(seed)
    post = posts(n_items, rng)
    rate = expit(rng.normal(logit(positive_rate), 1, n_items))[post]
    topic = rng.choice(CHOICES["topic"], n_items)[post]
    gold = rng.random(n_items) < rate
    # Each class gives ambiguous comments equal in number to 12% of the positives, so half are positive.
    ambiguous = rng.random(n_items) < 0.12 * gold.mean() / np.where(gold, gold.mean(), 1 - gold.mean())
    bad_kind = rng.choice(list(INAPPROPRIATE), n_items, p=list(INAPPROPRIATE.values()))
    good_kind = rng.choice(["opinion", "look-alike"], n_items, p=[0.75, 0.25])
    kind = np.select([ambiguous, gold], ["ambiguous", bad_kind], good_kind)
    return comments(post, topic, kind, gold, rng).assign(ambiguous=ambiguous)
