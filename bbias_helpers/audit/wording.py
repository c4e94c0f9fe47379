"""The audit in plain words: what was found, and what it cost."""

from .estimate import Estimate
from .harm import Harm
from .job import Job

TOPICS = {
    "context": "the other items on the page",
    "previous": "the item just before",
    "position": "the slot on the page",
    "size": "the page size",
    "coupling": "a worker's own other answers",
}
NAMES = {
    "context": ("assimilation", "contrast"),
    "previous": ("assimilation", "contrast"),
    "coupling": ("polarised", "quota"),
}


def listed(words: list[str], last: str = "and") -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def _number(value: float, job: Job) -> str:
    """A change from 0 to 1 in the user's units, to a hundredth of the scale or so."""
    digits = 0 if job.unit >= 50 else 1 if job.unit >= 8 else 2
    return f"{value * job.unit:z.{digits}f}"


def effect(kind: str, estimate: Estimate) -> str:
    """One effect as a sentence, with its 95% interval."""
    job, value, where = estimate.job, estimate.slope.value, estimate.where
    sign, share = (1 if value > 0 else -1), 1.0
    if kind == "context" and abs(value) > 0.8:
        # No page is that far from another, so the whole range would be an extrapolation.
        share, where = 0.1, "for each tenth of its page-mates that turns positive"
    low, high = sorted(sign * share * end for end in estimate.interval())
    size, reach = _number(abs(value) * share, job), f"({_number(low, job)} to {_number(high, job)})"
    if not job.n_classes:
        higher, further = ("higher", "further from") if sign > 0 else ("lower", "nearer to")
        change = {
            "yeses": higher,
            "errors": f"{further} its gold",
            "disagreement": f"{further} its other ratings",
        }
        return f"An item is rated {size} {reach} {change[estimate.measure]} {where}."
    yeses = "yeses" if job.name is None else f"answers of {job.name!r}"
    what = {"yeses": yeses, "errors": "wrong answers", "disagreement": "dissenting answers"}[estimate.measure]
    return f"An item gets {size} {'more' if sign > 0 else 'fewer'} {what} in 100 {reach} {where}."


def note(kind: str, estimate: Estimate, status: str, *, alone: bool) -> str:
    """What stands beside an effect's numbers. `alone` means significant by itself."""
    said = [effect(kind, estimate)]
    if status != "not found" and kind in NAMES:
        said.insert(0, f"{NAMES[kind][bool(estimate.slope.value < 0)].capitalize()}.")
    if status == "not found":
        said.append("Among this many checks, chance could give that." if alone else "That is within chance.")
    return " ".join(filter(None, [*said, estimate.note, estimate.doubt if status == "suspected" else ""]))


def headline(verdict: str, shown: list[str], too_small: bool, n_tested: int) -> str:
    topics = listed([TOPICS[kind] for kind in shown])
    if verdict == "found":
        return f"The page changes the answers, through {topics}."
    if verdict == "suspected":
        return f"The page may change the answers, through {topics}."
    if verdict == "not testable":
        return "These judgments cannot show whether the page changes the answers."
    said = "No page effect was found"
    if n_tested < len(TOPICS):
        said += f" in the {n_tested} of {len(TOPICS)} kinds that could be tested"
    return f"{said}, but the job is too small to rule one out." if too_small else f"{said}."


def cost(verdict: str, harm: Harm | None, job: Job, untested: list[str]) -> str:
    if harm is None:
        return "" if job.n_classes else "Ratings have no wrong labels to count. Set `positive` to count some."
    estimate, low, high = (f"{end:z.0f}" for end in harm)
    basis = "" if job.has_gold else " Without gold, that is a rough guide."
    if verdict == "not found":
        said = f"An effect too weak to see would cost at most {max(harm.high, 1):.0f} wrong labels in 1,000."
        if untested:
            said += f" This job cannot test {listed([TOPICS[kind] for kind in untested], 'or')}."
        return said
    if harm.estimate < 0.5:
        start = "Single answers move, but" if verdict == "found" else "Even if single answers move,"
        return f"{start} the majority votes hardly suffer: at most {max(harm.high, 1):.0f} in 1,000.{basis}"
    start = "That" if verdict == "found" else "If real, that"
    return f"{start} made about {estimate} labels in 1,000 wrong ({low} to {high}).{basis}"
