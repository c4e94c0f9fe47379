"""Checks on what was read. Each may refuse a file and name the setting that settles it. None repairs one."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..tables import NO, YES, DataError, count, renumber, some, varies, word
from . import suggest
from .families import RATER, named, numbered
from .labels import MISSING, as_list
from .roles import STATUS_WORDS, without_upload
from .settings import NeedsSettings, Settings, listing
from .table import Given, Table, key

# The least evidence on which a check refuses. Chance does not reach these on a small file.
MIN_BLANKS = 10
MIN_UNANIMOUS = 40  # answers that repeat another worker's
MIN_ALIKE = 100  # answers that are all the same
LAST_ROWS = 15  # in which statistics are looked for
_STATISTIC = r"(?i)(mean|average|avg|median|mode|total|sum|count|sd|std|stdev|kappa|alpha|agreement)s?:?"
_FIGURE = r"-?\d+[.,]\d\d+|[\d.,]+ ?%|(?!10$)[1-9]\d+"
_MARKS = {"*", "-", "--", "–", "—", "."}
_COULD_BE_CLASSES = {"na", "n/a", "null", "unknown"}


@dataclass
class Source:
    """The judgments of all of a source's tables, before their answers are coded."""

    tables: list[Table]
    rows: pd.DataFrame  # `table` is the place of each row's table in `tables`
    given: Given
    layout: str  # blank for a platform's export
    answers: list[list[str]]  # each table's answer columns, in the layouts that have several
    unused: list[str]

    @property
    def taken(self) -> dict[str, str]:
        return self.tables[0].taken

    def cells(self, names: list[str]) -> pd.DataFrame:
        """Some of the source's own columns, with a row for each judgment."""
        return self.aligned([table.cells.reindex(columns=names) for table in self.tables])

    def aligned(self, parts: list[pd.DataFrame]) -> pd.DataFrame:
        """Cells that are given for each table's rows, with a row for each judgment."""
        places = pd.MultiIndex.from_frame(self.rows[["table", "row"]])
        cells = pd.concat(parts, keys=range(len(parts))).reindex(places)
        return cells.fillna("").astype("str").set_axis(self.rows.index)

    def codes(self, *roles: str) -> np.ndarray:
        """A number for each combination of values, in those of the roles that the source has."""
        present = self.rows.columns.intersection(roles)
        return renumber(*(pd.factorize(self.rows[role], use_na_sentinel=False)[0] for role in present))

    def is_most_of_a_file(self, marked: np.ndarray) -> bool:
        return bool(pd.Series(marked).groupby(self.codes("table", "project")).mean().max() > 0.5)


def check_answer_columns(source: Source) -> None:
    """Ask about annotators or items that the user did not list by name, and that may be something else."""
    answer = source.given.get("label", "")
    for table, names in zip(source.tables, source.answers, strict=True):
        listed = "*" not in answer and ("," in answer or table.matches(answer))
        if listed or source.layout not in ("wide", "respondents"):
            return
        if not answer and suggest.lacks_header(table):
            raise NeedsSettings("Its first row looks like answers, and not like the names of columns.")
        if source.layout == "respondents":
            doubtful = names[1:] if not answer and len(suggest.questions(names)) > 1 else []
        elif answer:
            doubtful = [name for name in names if suggest.is_aside(name.replace(answer.strip("*"), ""))]
        else:
            doubtful = [name for name in names if suggest.is_aside(name) or re.search(r"[ _]|^label$", name)]
        if source.layout == "wide" and all(map(RATER.fullmatch, names)):
            continue
        if source.layout == "wide" and not doubtful:
            cells = table.cells[names].head(suggest.SAMPLE)
            doubtful = suggest.never_outvoted(cells)
            for name in suggest.unlike(cells):
                said = cells[name][cells[name] != ""]
                if len(said) >= 10 or said.nunique() > 5 or said.str.len().mean() > 20:
                    doubtful.append(name)
        if doubtful:
            raise NeedsSettings(
                f"{some(doubtful)} may hold something other than answers to the same question, such as a "
                "remark or the others' majority. A list of columns in `answer` is read as it is."
            )


def check_roles(source: Source) -> None:
    """Ask about columns whose names could have another meaning than the one that they were read with."""
    table = source.tables[0]
    rows = source.rows
    given = source.given
    taken = source.taken
    if "status" in taken and "status" not in given:
        written = set(table.cells[taken["status"]].unique())
        is_ours = "kept" in written and written <= {"kept", *STATUS_WORDS}
        if (rows["status"] != "kept").any() and not is_ours:
            about_work = varies(source.codes("item"), source.codes("status")).any()
            raise NeedsSettings(
                f"{taken['status']!r} may be about the items, or about the work. In `columns`, status= "
                f"(blank) keeps every row, and status={taken['status']} sets rejected work aside.",
                status=taken["status"] if about_work else "",
            )
    if source.layout == "long" and key(taken.get("page", "")).startswith("page") and "page" not in given:
        is_shared = varies(source.codes("page"), source.codes("worker")).any()
        raise NeedsSettings(
            f"{taken['page']!r} may be a page of a document, or tell which items were shown together. In "
            f"`columns`, page= (blank) says the first, and page={taken['page']} says the second.",
            page="" if is_shared else taken["page"],
        )
    if source.layout == "long" and "worker" not in given and numbered(table, taken["worker"]):
        raise NeedsSettings("Each row seems to hold several people's answers.", layout=None)
    is_numbered = source.layout == "wide" and rows["worker"].iloc[0][-1].isdecimal()
    if is_numbered and "batch" in rows and "worker" not in given:
        batches = f"{taken['batch']}+column"
        raise NeedsSettings(
            f"The numbered columns may hold other people in each batch. In `columns`, worker={batches} says "
            "that they do, and worker=column says that each column is one person.",
            worker=batches if "worker" in rows["worker"].iloc[0].lower() else "column",
        )
    if taken["item"] in ("row", "index") and "item" not in given and not table.has_own_index:
        ids = suggest.shared_column([table], [n for n in source.unused if suggest.mentions(n, suggest.IDS)])
        if ids:
            raise NeedsSettings(f"{ids!r} may hold the items' ids. If not, item=row numbers them.", item=ids)


def check_statistics(source: Source) -> None:
    """Refuse rows of means or totals below the answers. `status=` says that every row counts."""
    for table, names in zip(source.tables, source.answers, strict=True):
        names = names or table.matches(source.taken.get("label", ""))
        last = table.cells.tail(min(LAST_ROWS, len(table.cells) // 2))
        above = table.cells.iloc[: len(table.cells) - len(last)].tail(500)[names].to_numpy().ravel()
        usual = {"", *above}
        is_short_scale = len(above) >= 10 and not any(re.fullmatch(_FIGURE, value) for value in usual)
        for number, row in last.iterrows():
            new = set(row[names]) - usual
            figures = [value for value in new if re.fullmatch(_FIGURE, value)]
            is_headed = row.drop(names).str.strip().str.fullmatch(_STATISTIC).any()
            if "status" not in source.given and (is_headed and new or is_short_scale and len(figures) > 1):
                problem = (
                    f"Row {number:,} of {table.file!r} holds {some(sorted(new), 3)}, which look like "
                    "statistics. Delete such rows. If they are answers, set `columns` to status= (blank)."
                )
                if not table.alone:
                    raise DataError(problem)
                raise NeedsSettings(problem, answer=f"{source.taken['answer']}[row<{number}]")


def check_files(source: Source) -> None:
    """Refuse files that need not be one annotator's each, unless the user said whose they are."""
    if source.layout != "files" or "worker" in source.given or len(source.tables) < 2:
        return
    rows = source.rows
    names = [table.file for table in source.tables]
    copy = r"(?i)^copy of | ?\(\d+\)$|[ _-]+(copy|old|new|backup|v\d+)$"
    made = [n for n in names if suggest.mentions(n, suggest.RESULTS) or re.sub(copy, "", n) in {*names} - {n}]
    votes = rows.drop_duplicates(["item", "worker"]).pivot(index="item", columns="worker", values="label")
    made += suggest.never_outvoted(votes.head(suggest.SAMPLE).fillna(""))
    if made:
        raise DataError(
            f"{some(made)} may be a copy, or made from the others' answers. Give only the annotators' files "
            "or sheets. If each is one annotator's after all, set `columns` to worker=file."
        )
    for role, place in (("folder", "folder"), ("filename", "stem")):
        owners = pd.Series([getattr(table, place) for table in source.tables]).take(rows["table"])
        pairs = pd.DataFrame({"owner": owners.array, "item": rows["item"].array})
        if 1 < owners.nunique() < len(names) and not pairs.duplicated().any():
            raise NeedsSettings("One annotator may have several files. If not, set worker=file.", worker=role)
    if "item" not in source.given and not rows["item"].duplicated().any():
        raise NeedsSettings(
            f"The files have no {source.taken['item']!r} in common. Say which column tells the items apart.",
            item=suggest.shared_column(source.tables, list(source.tables[0].cells)) or source.taken["item"],
        )


def _loosely(texts: pd.Series) -> np.ndarray:
    """Numbers that are equal for texts which differ only in case, spaces and punctuation."""
    place, distinct = pd.factorize(texts)
    plain = without_upload(pd.Series(distinct)).str.normalize("NFKC").str.lower()
    return pd.factorize(plain.str.replace("[\\s.,;:!?'\"‘’“”]", "", regex=True))[0][place]


def check_items(source: Source) -> None:
    """Refuse files that give one item different ids, and an id that comes with different texts."""
    rows = source.rows
    given = source.given
    name = source.taken.get("text")
    item = source.codes("item")
    part = source.codes("table", "project")
    if part.max() and source.layout != "long" and "item" not in given:
        by = name or suggest.shared_column(source.tables, source.unused)
        if by and by not in given.values() and not suggest.mentions(by, "time|date|trial|order|seconds"):
            content = _loosely(rows["text"].fillna("") if name else source.cells([by])[by])
            if source.is_most_of_a_file(varies(content, part) & ~varies(renumber(content, item), part)):
                raise NeedsSettings(f"The files give different ids to the same {by!r}.", item=by)
    if not name:
        return
    written = rows["text"].fillna("")
    filled = (written != "").to_numpy()
    clash = np.zeros(len(rows), bool)
    clash[filled] = varies(item[filled], pd.factorize(written[filled])[0])
    if clash.any():
        clash[clash] = varies(item[clash], _loosely(written[clash]))
    if clash.any():
        both = rows[clash & (item == item[clash][0])].drop_duplicates("text").head(2)
        places = " and ".join(f"{r.text[:60]!r} in row {r.row:,} of {r.file}" for r in both.itertuples())
        apart = f"file+{source.taken['item']}" if part.max() else f"{source.taken['item']}+{name}"
        is_rife = source.is_most_of_a_file(clash) and not suggest.is_aside(name)
        raise NeedsSettings(
            f"The item {both['item'].iloc[0]!r} has two texts: {places}. In `columns`, text= (blank) says "
            f"that the ids are right, item={name} goes by the texts, and item={apart} keeps them apart.",
            **{
                "item": name
                if part.max() and source.is_most_of_a_file(varies(_loosely(written), part))
                else apart
            }
            if is_rife
            else {"text": ""},
        )


def check_workers(source: Source) -> None:
    """Ask whether a name or a batch id that comes in several files is the same in all of them."""
    if len(source.tables) < 2 or {"worker", "batch"} & set(source.given):
        return
    rows = source.rows
    file = source.codes("table")
    worker = source.taken.get("worker", "worker")
    batch = source.taken.get("batch", source.taken["item"])
    work = (
        source.codes("worker", "batch", "page", "item") if source.layout else source.codes("worker", "item")
    )
    again = varies(work, file)
    is_first_user = rows["worker"][again].isin(["1", "admin"]).any()  # as on a server of one's own
    if source.is_most_of_a_file(again) or is_first_user:
        # Exports that overlap hold the same answers with the same times, apart from later edits.
        differs = varies(renumber(work, source.codes("worker", "edited")), source.codes("label"))
        if (again & (differs | varies(work, source.codes("worker", "time")))).any():
            raise NeedsSettings(
                f"{some(rows['worker'][again].unique())} answered the same items in several files. In "
                f"`columns`, worker=file+{worker} says that each file has its own workers, and "
                f"batch=file+{batch} that they answered twice. If one file replaces another, give only that.",
                worker=f"file+{worker}",
            )
    elif (
        source.layout
        and "batch" in rows
        and source.is_most_of_a_file(varies(source.codes("worker", "batch"), file))
    ):
        raise NeedsSettings(
            f"The files use the same batch ids for different items. If each is one page, set batch={batch}.",
            batch=f"file+{batch}",
        )


def check_repeats(source: Source) -> None:
    """Refuse ids under which most workers answer several things, such as each system's output."""
    place = source.codes("table", "worker", "item", "batch", "page", "position")
    is_timed = "time" in source.rows and "item" in source.given
    if is_timed or place.max() + 1 > 0.7 * len(place):
        return
    cells = source.cells([name for name in source.unused if not suggest.is_aside(name)])
    spare = {
        name: pd.factorize(values)[0] for name, values in cells.items() if not suggest.is_distinct(values)
    }
    parts = []
    while spare and place.max() + 1 < 0.95 * len(place):
        parts.append(max(spare, key=lambda name: renumber(place, spare[name]).max()))
        place = renumber(place, spare.pop(parts[-1]))
    if place.max() + 1 >= 0.95 * len(place):
        item = source.taken["item"]
        by = "+".join(parts)
        is_occasion = suggest.mentions(by, "round|session|pass|run|repeat|attempt|wave|day|week")
        again = f"{source.taken.get('batch', item)}+{by}"
        raise NeedsSettings(
            f"A worker has several answers to one {item!r}, in rows that differ in {some(parts)}. In "
            f"`columns`, item={item}+{by} makes them different items, and batch={again} different occasions. "
            f"To read one kind only, end `answer` with [{parts[0]}={cells[parts[0]].iloc[0]}].",
            **{"batch": again} if is_occasion else {"item": f"{item}+{by}"},
        )


def check_uploaded_label(source: Source) -> None:
    """Refuse an answer column that was found by its name, but may have come with the items."""
    table = source.tables[0]
    if "label" in source.given or source.layout not in ("long", "files") or not source.unused:
        return
    item = source.codes("item")
    label = source.codes("label")
    if varies(item, label).any():
        return
    is_telling = len(item) - item.max() > MIN_UNANIMOUS
    for name, values in source.cells(source.unused).items():
        other = pd.factorize(values)[0]
        is_workers = varies(item, other).any() and varies(source.codes("worker", "batch"), other).any()
        is_rival = is_telling and is_workers and not (suggest.is_aside(name) or suggest.is_distinct(values))
        if is_rival or (name in table.named("label") and not table.has("batch", "position", "deal")):
            raise NeedsSettings(
                f"No two workers differ on {source.taken['label']!r}, so it may have come with the items. "
                f"Set `answer` to that column or to {name!r}, whichever holds the workers' own answers.",
                answer=name,
            )


def check_blanks(source: Source, positive: object) -> None:
    """Ask what a blank means where most answers are blank, or where only one answer was ever given."""
    labels = source.rows["label"][source.rows["status"] == "kept"]
    counts = labels.value_counts()
    said = {word(answer): answer for answer in counts.index if answer.strip()}
    answers = counts[counts.index.str.strip() != ""].sum()
    blanks = len(labels) - answers
    is_tick = len(said) == 1 and not NO & set(said)
    if source.layout in ("wide", "respondents") and is_tick:
        blanks = (
            sum(len(t.cells) * len(n) for t, n in zip(source.tables, source.answers, strict=True)) - answers
        )
    is_plain_tick = is_tick and blanks and set(said) & {"on", "x", "checked", "✓", "✔"}
    is_many = blanks >= MIN_BLANKS and blanks > (answers / 4 if is_tick else answers)
    if said and (is_plain_tick or is_many):
        changes: Settings = {"blank": "no" if is_tick or not (source.layout or NO & set(said)) else "missing"}
        if is_tick and not YES & set(said):
            changes["positive"] = positive or listing(said.values())
        raise NeedsSettings(
            f"{count(blanks, 'answer')} of {blanks + answers:,} are blank, and the others are "
            f"{some(said.values())}. If a blank is a box that was left unticked, set `blank` to the answer "
            "that it stands for, such as no. If it is no answer, set `blank` to missing.",
            **changes,
        )
    if is_tick and answers >= MIN_ALIKE:
        raise DataError(
            f"Every answer is {some(said.values())}. If the file lists only the ticked items, add rows for "
            "the others. If it is complete, set `blank` to missing."
        )


def check_missing_words(source: Source, positive: object) -> None:
    """Ask about an answer that may be a class, and may as well stand for no answer."""
    labels = source.rows["label"]
    said = {word(answer): answer for answer in labels.unique()}
    classes = said.keys() - {"", *MISSING, *_MARKS}
    doubtful = said.keys() & _MARKS if source.layout not in ("", "long") and "+" not in said else set()
    if not all(name in YES | NO or re.fullmatch(r"-?[\d.,]+", name) for name in classes):
        doubtful |= said.keys() & _COULD_BE_CLASSES
    doubtful -= set(map(word, as_list(positive)))
    if not doubtful:
        return
    missing = said.keys() & {*MISSING, *_MARKS}
    for name in doubtful - _MARKS:
        # A word is likely a class if workers agree on it, or if it is a code like the other classes.
        has_it = (labels == said[name]).groupby(source.rows["item"]).agg(["sum", "size"])
        agreed = (has_it["sum"] * (has_it["sum"] - 1)).sum() / max(
            (has_it["sum"] * (has_it["size"] - 1)).sum(), 1
        )
        if agreed > 0.3 + (labels == said[name]).mean() or {len(one) for one in classes} == {len(name)} == {
            2
        }:
            missing.remove(name)
    raise NeedsSettings(
        f"The answer {some(said[name] for name in sorted(doubtful))} may be a class, or may mean no answer. "
        "`missing` lists the words that mean no answer, and every other word is a class.",
        missing=",".join(said[name] for name in sorted(missing)) or "?",
    )


def check_choices(source: Source, positive: object) -> None:
    """Ask about answers that seem to be several choices, or several people's votes, in one cell."""
    said = [answer for answer in source.rows["label"].unique() if not re.fullmatch(r"-?\d+,5", answer)]
    alone = set(map(word, said))
    wanted = set(map(word, as_list(positive, said)))
    for sign in "|#;,\n/+&":
        lists = [
            [word(part) for part in one.split(sign)]
            for one in said
            if sign in one and word(one) not in wanted
        ]
        lists = [parts for parts in lists if all(parts)]
        if any(len(set(parts)) < len(parts) and (parts[2:] or sign in "|;") for parts in lists):
            raise NeedsSettings("A cell seems to hold several people's votes.", layout=None)
        parts = {part for parts in lists for part in parts}
        if sign != "|" and parts and (parts <= alone or parts & wanted and not "".join(parts).isdecimal()):
            raise NeedsSettings(
                f"Some answers seem to be several choices with {sign!r} between them. If they are, end "
                "`answer` with [split=SIGN]. If each is one class, end it with [split=].",
                answer=f"{source.taken['answer']}[split={sign}]".replace("\n", "newline"),
            )
