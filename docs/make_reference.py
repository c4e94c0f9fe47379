"""Write docs/reference/ from the docstrings of the public names: `make reference`."""

import inspect
import re
import sys
import textwrap
from pathlib import Path

import bbias_helpers as bb

FOLDER = Path(__file__).parent / "reference"

# For each page: its title, and its public names. After a class come its public methods and properties.
# After a function come those of the result that it returns.
PAGES = {
    "reading": (
        "Reading files",
        {"read_judgments": "", "read_items": "", "read_features": "", "DataError": ""},
    ),
    "audit": (
        "Finding page effects",
        {
            "page_effects": "summary advice explanation harm remedies plot caption profile page_tests "
            "trial_sheet about_ratios about_beta",
            "page_test": "",
            "adjusted_beta": "",
            "position_effects": "",
            "trial_batches": "",
        },
    ),
    "labels": (
        "Labels, workers and votes",
        {
            "aggregate": "summary",
            "score_methods": "summary figure",
            "ask_again": "",
            "agreement": "summary",
            "annotators": "summary figure to_look_at without",
            "buying_plans": "summary figure next_round",
            "methods_section": "",
        },
    ),
    "estimates": (
        "Measuring labels",
        {"check_sample": "", "estimate": "summary figure shares quality"},
    ),
    "paper": (
        "The paper's experiment and model",
        {
            "paired_batches": "",
            "random_batches": "",
            "study_size": "",
            "rate_ratios": "",
            "FactorGraph": "fit beta_ probability sample expected_counts plot",
            "CasePairs": "summary show",
        },
    ),
    "learning": (
        "Choosing items, and the classifier",
        {
            "text_features": "",
            "select_batches": "",
            "Classifier": "fit predict save load",
            "compare_strategies": "summary table intervals beside_the_paper bands gains votes_to_reach plot "
            "caption about_paper about_pilot",
            "example_items": "",
            "SimulatedCrowd": "",
        },
    ),
    "language-models": (
        "Language models",
        {"LanguageModel": "estimate", "PageSizeTrial": "quote run summary label_all"},
    ),
    "campaigns": (
        "Campaigns",
        {
            "Campaign": "batches take_in advance close add_items send fetch open_to ask widget summary "
            "next_step progress judgments answers page_effects page_tests classifier quality threshold "
            "reserve pilot_power pilot_ratios",
        },
    ),
}
FIELD_SECTIONS = {"Parameters", "Attributes", "Returns", "Yields", "Raises"}


def class_behind(public):
    """The class itself, or the package's class that a function returns. None for any other result."""
    if inspect.isclass(public):
        return public
    result = public.__annotations__["return"]
    if isinstance(result, str):
        result = vars(sys.modules[public.__module__]).get(result)
    if inspect.isclass(result) and result.__module__.startswith(bb.__name__):
        return result
    return None


def entries(names):
    """Yield the heading's level, the heading and the object of each entry of a page."""
    for name, members in names.items():
        public = getattr(bb, name)
        yield 2, name, public
        owner = class_behind(public)
        if owner is not public and owner is not None and owner.__module__ != "bbias_helpers.markup":
            yield 3, owner.__name__, owner
        for member in members.split():
            yield 3, f"{owner.__name__}.{member}", getattr(owner, member)


def sections(documented):
    """A numpydoc docstring's sections by title. The opening text has the title ""."""
    pieces = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(documented) or "", flags=re.MULTILINE)
    return dict(zip(["", *pieces[1::2]], [piece.strip("\n") for piece in pieces[::2]], strict=True))


def signature(documented):
    """The parameters as a caller writes them, without `self` and annotations. None for a property."""
    is_error = inspect.isclass(documented) and issubclass(documented, Exception)
    if is_error or not callable(documented):
        return None
    parameters = inspect.signature(documented).parameters.values()
    return inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name != "self"])


def as_markdown(text):
    """Prose stays as it is. An indented block, such as an equation, or an example becomes a code block."""
    blocks = []
    for block in text.split("\n\n"):
        if block.startswith(">>>"):
            blocks.append(f"```pycon\n{block}\n```")
        elif block.startswith("    "):
            blocks.append(f"```text\n{textwrap.dedent(block)}\n```")
        else:
            blocks.append(block)
    return "\n\n".join(blocks)


def as_list(fields):
    """A section of `name : type` lines with indented descriptions, as a Markdown list."""
    bullets = []
    for field in re.split(r"\n(?=\S)", fields):
        head, _, description = field.partition("\n")
        name, _, kind = head.partition(" : ")
        bullet = f"- `{name}` ({kind})" if kind else f"- `{name}`"
        if description:
            bullet += ":\n" + textwrap.indent(textwrap.dedent(description), "  ")
        bullets.append(bullet)
    return "\n".join(bullets)


def entry(level, heading, documented):
    """One function, class, method or property, as Markdown."""
    parts = [f"{'#' * level} {heading}"]
    is_result = level == 3 and inspect.isclass(documented)
    parameters = None if is_result else signature(documented)
    if parameters is not None:
        call = f"bb.{heading}" if level == 2 else heading
        parts.append(f"```text\n{textwrap.fill(f'{call}{parameters}', 110, subsequent_indent='    ')}\n```")
    for title, text in sections(documented).items():
        if title:
            parts.append(f"**{title}**")
        parts.append(as_list(text) if title in FIELD_SECTIONS else as_markdown(text))
    return "\n\n".join(parts)


def pages():
    """The text of each page, by its file."""
    source = "<!-- Made from the docstrings by `make reference`. Edit those, and not this file. -->"
    index = [source, "# Reference", "[Use it from Python](../python.md) introduces these names."]
    texts = {}
    for stem, (title, names) in PAGES.items():
        parts = [source, f"# {title}", *(entry(*found) for found in entries(names))]
        texts[FOLDER / f"{stem}.md"] = "\n\n".join(parts) + "\n"
        lines = []
        for name in names:
            summary = sections(getattr(bb, name))[""].partition("\n\n")[0].replace("\n", " ")
            lines.append(f"- [`{name}`]({stem}.md#{name.lower()}): {summary}")
        index += [f"## {title}", "\n".join(lines)]
    texts[FOLDER / "README.md"] = "\n\n".join(index) + "\n"
    return texts


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
