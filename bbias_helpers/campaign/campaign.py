"""A labelling campaign: choose batches, take the answers in, retrain, repeat.

Rounds and results are only ever added, each as one folder, and the rest is derived from them. So a run
that dies leaves a sound campaign, and the next `advance` does whatever is still due.
"""

from pathlib import Path
from typing import Any

import pandas as pd

from ..audit import PageEffects, PageTest, page_effects, page_tests
from ..learning.classifier import Classifier
from ..llm.model import LanguageModel
from ..paper import rate_ratios
from ..reading import sources
from ..reading.table import NAMES, parse_columns
from ..tables import DataError, class_key, some
from . import label_studio, pilot, rounds
from .desk import Desk
from .folder import csv_bytes
from .intake import Receipt, store
from .next_step import next_step
from .quality import Quality
from .records import Records
from .results import FETCHED
from .settings import CampaignSettings
from .starting import open_or_start
from .summary import Summary


class Campaign:
    """A labelling job that runs in rounds: choose batches, take in workers' answers, and retrain.

    A campaign is kept in a folder. If the folder holds none, one is started there, with its first round.

    Everything is stored, so `path` alone opens the campaign later. Whatever is given again must agree with
    what is stored, but for a new `budget`, `wanted_precision` or `precision_for`.

    Parameters
    ----------
    path : str or Path
        The campaign's folder.
    items : DataFrame, optional
        The items of a new campaign. Their `gold` is the starting labels.
    features : DataFrame, optional
        Numbers by item. Without them, features come from the text, and from its `embedding` if one is named.
    **settings
        `question`, `classes`, `votes`, `pages`, `embedding`, `check_share`, `budget`, `wanted_precision` and
        `precision_for`; a paired study's `pilot`, `pilot_batches`, `tpr_ratio`, `fpr_ratio`, `base_tpr`,
        `base_fpr` and `power`; and `select_batches`'s `strategy`, `k`, `n_batches`, `max_per_group`, `seed`,
        `solver`, `regularization`, `utility` and `entropy_weight`. Of a `strategy` that is your own function
        only the name is stored, so give it again to prepare a round. The manual's pages on campaigns and on
        the paired study explain the settings.

    Attributes
    ----------
    path : Path
        The campaign's folder, as an absolute path.
    items : DataFrame
        All the items, with `item` and `gold`, and `group` and `text` if they are known.
    settings : CampaignSettings
        The stored settings, each as an attribute.

    Examples
    --------
    Start a campaign on six items, of which two have gold. Its first batch holds the two least certain.

    >>> import tempfile
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> folder = tempfile.TemporaryDirectory()
    >>> items = pd.DataFrame({"item": list("abcdef"), "gold": [0, None, None, None, None, 1]})
    >>> features = pd.DataFrame({"item": list("abcdef"), "x": [-3, -2, -0.2, 0.3, 2, 3]})
    >>> campaign = bb.Campaign(folder.name, items, features, strategy="MU", k=2, n_batches=1, votes=1)
    >>> sorted(campaign.batches(1)["item"])
    ['c', 'd']

    Take a worker's answers in. Then refit, which labels every item and prepares round 2.

    >>> answers = pd.DataFrame({"batch": "r001-b001", "worker": "w1", "item": ["c", "d"], "label": [0, 1]})
    >>> campaign.take_in(answers).rows
    {'new': 2}
    >>> campaign.advance()["basis"].tolist()
    ['gold', 'classifier', 'votes', 'votes', 'classifier', 'gold']
    >>> campaign.next_step()
    'Round 2 is ready in rounds/002, and awaits 2 votes.'

    Open it again later, and stop waiting for round 2.

    >>> campaign = bb.Campaign(folder.name)
    >>> campaign.close(2)
    >>> campaign.progress()["state"].tolist()
    ['complete', 'closed']
    >>> campaign.judgments()["label"].tolist()
    [0, 1]
    >>> campaign.answers()["status"].tolist()
    ['kept', 'kept']

    Add an item to the pool. So small a pool has no check sample, and so the classifier is not measured.

    >>> campaign.add_items(pd.DataFrame({"item": ["g"]}), pd.DataFrame({"item": ["g"], "x": [1.0]}))
    1
    >>> len(campaign.reserve()), campaign.quality(), campaign.threshold()
    (0, {}, 0.5)
    >>> folder.cleanup()

    A paired study is a campaign with a `pilot`. Forty items with gold give it little power.

    >>> folder = tempfile.TemporaryDirectory()
    >>> items = pd.DataFrame({"item": range(40), "gold": [0, 1] * 20})
    >>> features = pd.DataFrame({"item": range(40), "x": range(40)})
    >>> study = bb.Campaign(folder.name, items, features, pilot="size", k=2, pilot_batches=20)
    >>> study.summary().lead
    'The paired study awaits answers.'
    >>> bool(study.pilot_power()["power"].max() < 0.5)
    True
    >>> answers = study.batches(1)[["batch", "item"]].assign(worker="w1", label=1)
    >>> receipt = study.take_in(answers)
    >>> list(study.pilot_ratios())
    ['size']
    >>> folder.cleanup()
    """

    def __init__(
        self,
        path: str | Path,
        items: pd.DataFrame | None = None,
        features: pd.DataFrame | None = None,
        **settings: Any,
    ) -> None:
        self.records = Records(path)
        self.records.given_strategy = settings.get("strategy")
        self.path = self.records.path
        open_or_start(self.records, items, features, settings)

    def __repr__(self) -> str:
        settings = self.settings
        return (
            f"A campaign on {len(self.items):,} items, {self.items['gold'].count():,} of them with gold.\n"
            f"Workers see “{settings.question}” and choose from {', '.join(settings.classes)}.\n"
            f"Rounds have up to {settings.n_batches:,} batches of {settings.k}, with {settings.votes} votes."
        )

    @property
    def settings(self) -> CampaignSettings:
        """The stored settings, each as an attribute."""
        return self.records.settings

    @property
    def items(self) -> pd.DataFrame:
        """All the items: `item`, `gold`, and `group` and `text` if known."""
        return self.records.pool.items

    # Running the campaign.

    def take_in(
        self,
        results: Any,
        *,
        answer: Any = None,
        positive: Any = None,
        columns: Any = None,
        encoding: str | None = None,
    ) -> Receipt:
        """Store workers' answers. If any file is refused, nothing changes.

        Parameters
        ----------
        results : path, pattern, folder, list or DataFrame
            Filled-in sheets, a platform's export, or a table of `batch`, `worker`, `item` and `label`.
        answer, positive, columns, encoding : optional
            As in `read_judgments`, for results from other platforms.

        Returns
        -------
        Receipt
            Its `rows` counts the rows by what became of them, and its `notes` say how they were read.
        """
        roles = parse_columns(columns, NAMES, "`columns`")
        if answer:
            roles["label"] = answer
        # Each file is read once, so that what is stored is what was counted.
        is_table = isinstance(results, pd.DataFrame)
        files = [("results.csv", csv_bytes(results))] if is_table else sources.raw_files(results)
        return store(self.records, files, roles=roles, positive=positive, encoding=encoding)

    def advance(self) -> pd.DataFrame:
        """Retrain on the answers so far, prepare the next round if one is due, and save the results.

        The labels and the classifier are written to the campaign's folder.

        With nothing new to act on, this changes nothing. It can be repeated safely.

        Returns
        -------
        DataFrame
            By item: its `label`, its `probability`, the label's `basis`, and its number of `votes`.
        """
        records = self.records
        with records.locked():
            if rounds.is_due(records) and rounds.affordable(records):
                rounds.prepare(records)
            state = records.state()
            labels = state.all_labels()
            records.publish("labels.csv", csv_bytes(labels))
            if len(state.judgments) or records.has("judgments.csv"):
                records.publish("judgments.csv", csv_bytes(state.judgments))
            if state.learner.has_classifier:
                records.publish("classifier.json", self.classifier().to_json())
            else:
                (self.path / "classifier.json").unlink(missing_ok=True)
        return labels

    def close(self, round: int) -> None:
        """Stop waiting for a round. Its unanswered items return to the pool. Late answers still count.

        Parameters
        ----------
        round : int
            The round's number.
        """
        records = self.records
        with records.locked():
            if round not in set(records.batches()["round"]):
                raise DataError(
                    f"There is no round {round!r} to close. The newest is {records.newest('rounds')}."
                )
            records.amend(closed=sorted({*records.manifest()["closed"], int(round)}))

    def add_items(self, items: pd.DataFrame, features: pd.DataFrame | None = None) -> int:
        """Add items to the pool. Those that the campaign holds already are passed over.

        Parameters
        ----------
        items : DataFrame
            The items. Those with `text` and no `item` get ids that are made from their texts.
        features : DataFrame, optional
            Their numbers by item, if the campaign was started with features.

        Returns
        -------
        int
            How many of the items were new.
        """
        with self.records.locked():
            return self.records.pool.add(items, features)

    # Other ways to reach workers.

    def send(self, url: str) -> Receipt:
        """Send the batches that still need votes to a Label Studio server.

        A batch that the server has already is not sent again.

        Parameters
        ----------
        url : str
            The server's address. The token is read from the variable LABEL_STUDIO_API_KEY.

        Returns
        -------
        Receipt
            How many pages were "sent", and a note on where annotators work.

        Examples
        --------
        This example empties the token's variable, so the call is refused before it contacts any server.

        >>> import os
        >>> import tempfile
        >>> from unittest.mock import patch
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> folder = tempfile.TemporaryDirectory()
        >>> items = pd.DataFrame({"item": list("abcd"), "gold": [0, None, None, 1]})
        >>> items["text"] = ["see you", "see me", "win cash", "win a prize"]
        >>> campaign = bb.Campaign(folder.name, items, k=2, votes=1)
        >>> with patch.dict(os.environ, LABEL_STUDIO_API_KEY=""):
        ...     try:
        ...         campaign.send("http://127.0.0.1:8080")
        ...     except bb.DataError as error:
        ...         print(error)
        Set LABEL_STUDIO_API_KEY to your token. ...
        >>> folder.cleanup()
        """
        return label_studio.send(self.records, url)

    def fetch(self, url: str) -> Receipt:
        """Take in the answers that are on a Label Studio server.

        Parameters
        ----------
        url : str
            The server's address. The token is read from the variable LABEL_STUDIO_API_KEY.

        Returns
        -------
        Receipt
            What became of the rows, and notes on how they were read.

        Examples
        --------
        This example empties the token's variable, so the call is refused before it contacts any server.

        >>> import os
        >>> import tempfile
        >>> from unittest.mock import patch
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> folder = tempfile.TemporaryDirectory()
        >>> items = pd.DataFrame({"item": list("abcd"), "gold": [0, None, None, 1]})
        >>> items["text"] = ["see you", "see me", "win cash", "win a prize"]
        >>> campaign = bb.Campaign(folder.name, items, k=2, votes=1)
        >>> with patch.dict(os.environ, LABEL_STUDIO_API_KEY=""):
        ...     try:
        ...         campaign.fetch("http://127.0.0.1:8080")
        ...     except bb.DataError as error:
        ...         print(error)
        Set LABEL_STUDIO_API_KEY to your token. ...
        >>> folder.cleanup()
        """
        records = self.records
        files = label_studio.LabelStudio(url, records.manifest()["id"]).exports()
        if not files:
            return Receipt({}, [])
        with records.locked():
            # Write the current format version, so that earlier releases refuse the folder. They would take a
            # fetched file for one that the user handed in, and start the next round at its first answer.
            records.amend()
        return store(records, files, FETCHED)

    def open_to(self, worker: str) -> pd.DataFrame:
        """List the batches that still need votes, and that a worker has not answered yet.

        Parameters
        ----------
        worker : str
            The worker's name.

        Returns
        -------
        DataFrame
            A row for each item of each batch, with `batch`, `item` and `position`.

        Examples
        --------
        >>> import tempfile
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> folder = tempfile.TemporaryDirectory()
        >>> items = pd.DataFrame({"item": list("abcd"), "gold": [0, None, None, 1]})
        >>> items["text"] = ["see you", "see me", "win cash", "win a prize"]
        >>> campaign = bb.Campaign(folder.name, items, k=2, votes=1)
        >>> sorted(campaign.open_to("w1")["item"])
        ['b', 'c']
        >>> folder.cleanup()
        """
        return self.records.short_of_votes(new_to=worker.strip())[["batch", "item", "position"]]

    def ask(self, model: LanguageModel) -> Receipt:
        """Have a language model answer, as one worker, the batches that are open to it.

        Parameters
        ----------
        model : LanguageModel
            The model to ask. It must have the campaign's `classes`.

        Returns
        -------
        Receipt
            What became of its answers, and the model's own notes.

        Examples
        --------
        >>> import tempfile
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> folder = tempfile.TemporaryDirectory()
        >>> items = pd.DataFrame({"item": list("abcd"), "gold": [0, None, None, 1]})
        >>> items["text"] = ["see you", "see me", "win cash", "win a prize"]
        >>> campaign = bb.Campaign(folder.name, items, k=2, votes=1)
        >>> def finds_win(texts):
        ...     return ["win" in text for text in texts]
        >>> model = bb.LanguageModel(items, question="Is it spam?", model=finds_win, progress=False)
        >>> campaign.ask(model).rows
        {'new': 2}
        >>> folder.cleanup()
        """
        classes = self.settings.classes
        if set(map(class_key, model.classes)) != set(map(class_key, classes)):
            raise DataError(f"Give the model the campaign's `classes`: {some(classes, 20)}.")
        answers = model(self.open_to(model.name))
        rows = self.take_in(answers).rows if len(answers) else {}
        return Receipt(rows, model.notes(model.pages))

    def widget(self, *, practice: bool = False) -> Any:
        """Make a page on which people label the open batches in JupyterLab.

        Parameters
        ----------
        practice : bool
            Whether the page says that it is a demonstration, whose answers will not last.

        Returns
        -------
        widget
            The page. To show it, make it the last line of a notebook's cell.

        Examples
        --------
        >>> import tempfile
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> folder = tempfile.TemporaryDirectory()
        >>> items = pd.DataFrame({"item": list("abcd"), "gold": [0, None, None, 1]})
        >>> items["text"] = ["see you", "see me", "win cash", "win a prize"]
        >>> campaign = bb.Campaign(folder.name, items, k=2, votes=1)
        >>> page = campaign.widget(practice=True)
        >>> page.close()
        >>> folder.cleanup()
        """
        from .widget import LabellingPage  # slow to import

        return LabellingPage(Desk(self.records, practice))

    # What is stored.

    def batches(self, round: int | None = None) -> pd.DataFrame:
        """List the batches that have been prepared.

        Parameters
        ----------
        round : int, optional
            A round's number, to list only its batches.

        Returns
        -------
        DataFrame
            A row for each item of each batch: the columns of the rounds' batches.csv, and the `round`.
        """
        sent = self.records.batches()
        return sent if round is None else sent[sent["round"] == round].reset_index(drop=True)

    def answers(self) -> pd.DataFrame:
        """List every row that was ever taken in.

        Returns
        -------
        DataFrame
            Each row with its `file`, and a `status` that is "kept" if the answer counts.
        """
        return self.records.answers()

    def judgments(self) -> pd.DataFrame:
        """List the answers that count.

        Returns
        -------
        DataFrame
            A judgments table, with each answer's `round`.
        """
        return self.records.judgments()

    def reserve(self) -> pd.DataFrame:
        """List the items that are held back from training, to measure the classifier on.

        The check sample is drawn from these items.

        Returns
        -------
        DataFrame
            Each `item` that could be held back: whether it is `reserved`, and since which `round`.
        """
        return self.records.hold_out()

    # What the answers say.

    def progress(self) -> pd.DataFrame:
        """Count how far each round is answered.

        Returns
        -------
        DataFrame
            By round: its `strategy` and `state`, its `batches` and how many of them are `complete`,
            `partial` and `unanswered`, and its `votes_received` and `votes_awaited`.
        """
        return self.records.progress()

    def summary(self) -> Summary:
        """Say whether to go on, and how good the classifier is.

        Returns
        -------
        Summary
            It shows as a paragraph. Its `by_round()` has the figures.
        """
        return Summary(self.records)

    def next_step(self) -> str:
        """Say what to do now, once `advance` has run.

        Returns
        -------
        str
            A few sentences.
        """
        return next_step(self.records)

    def classifier(self) -> Classifier:
        """Fit the classifier to the labels so far.

        Returns
        -------
        Classifier
            The one that `advance` saves.

        Examples
        --------
        >>> import tempfile
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> folder = tempfile.TemporaryDirectory()
        >>> items = pd.DataFrame({"item": list("abcd"), "gold": [0, None, None, 1]})
        >>> items["text"] = ["see you", "see me", "win cash", "win a prize"]
        >>> campaign = bb.Campaign(folder.name, items, k=2, votes=1)
        >>> new_items = pd.DataFrame({"item": ["e"], "text": ["win big"]})
        >>> campaign.classifier().predict(new_items)["label"].tolist()
        [1]
        >>> folder.cleanup()
        """
        state = self.records.state()
        learner = state.learner
        if not learner.has_classifier:
            raise DataError(
                "There is no classifier until gold or votes show two classes. Take more answers in."
            )
        classifier = Classifier(regularization=self.settings.regularization, threshold=state.threshold)
        return classifier.fit_shares(learner.table_of(learner.targets), self.records.pool.for_classifier())

    def quality(self) -> dict[str, Quality]:
        """Measure the classifier on the check sample.

        Returns
        -------
        dict of str to Quality
            By class. It is empty until the check sample has enough answers.
        """
        return self.records.state().quality

    def threshold(self) -> float:
        """Give the classifier's threshold.

        Returns
        -------
        float
            The probability above which an item gets the second class: by `wanted_precision`, or else 0.5.
        """
        return self.records.state().threshold

    def page_effects(self) -> PageEffects | None:
        """Test the answers so far for effects of the page, as `bb.page_effects` does.

        Returns
        -------
        PageEffects or None
            The verdict and the advice, or None before the first answer.

        Examples
        --------
        >>> import tempfile
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> folder = tempfile.TemporaryDirectory()
        >>> items = pd.DataFrame({"item": list("abcd"), "gold": [0, None, None, 1]})
        >>> items["text"] = ["see you", "see me", "win cash", "win a prize"]
        >>> campaign = bb.Campaign(folder.name, items, k=2, votes=1)
        >>> answers = campaign.batches(1)[["batch", "item"]].assign(worker="w1", label=1)
        >>> receipt = campaign.take_in(answers)
        >>> campaign.page_effects().verdict  # two answers are too few
        'not testable'
        >>> folder.cleanup()
        """
        judgments = self.judgments()
        if len(self.settings.classes) == 2:
            judgments = self.settings.coding.by_place(judgments)
        return None if judgments.empty else page_effects(judgments, scale="classes", seed=self.settings.seed)

    def page_tests(self) -> dict[str, PageTest]:
        """Test whether a worker's answers on one page sway each other.

        Returns
        -------
        dict of str to PageTest
            By the class that is taken against the rest. It is empty before the first answer.

        Examples
        --------
        >>> import tempfile
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> folder = tempfile.TemporaryDirectory()
        >>> items = pd.DataFrame({"item": list("abcd"), "gold": [0, None, None, 1]})
        >>> items["text"] = ["see you", "see me", "win cash", "win a prize"]
        >>> campaign = bb.Campaign(folder.name, items, k=2, votes=1)
        >>> answers = campaign.batches(1)[["batch", "item"]].assign(worker="w1", label=1)
        >>> receipt = campaign.take_in(answers)
        >>> campaign.page_tests()["yes"].verdict  # two answers are too few
        'not testable'
        >>> folder.cleanup()
        """
        found = self.page_effects()
        tests = page_tests(found) if found else {}
        classes = self.settings.classes
        if tests and len(classes) == 2:
            return {classes[1]: tests["yes"]}
        return {name: tests[name] for name in classes if name in tests}

    def pilot_power(self) -> pd.DataFrame:
        """Work out the chance that the paired study in round 1 will show an effect (its power).

        Returns
        -------
        DataFrame
            The `pairs`, and their `power` to show a `ratio`, for each figure (`by`), `rate` and `threshold`.
        """
        return pilot.power(self.batches(1), self.items, self.settings)

    def pilot_ratios(self) -> dict[str, pd.DataFrame]:
        """Work out the results of the paired study in round 1.

        Returns
        -------
        dict of str to DataFrame
            `rate_ratios` by "size" (Figure 1) and "positives" (Figure 2). It is empty until answers are in.
        """
        answers = self.settings.coding.by_place(self.judgments().query("round == 1"))
        return {by: rate_ratios(answers, by=by) for by in self.settings.experiments if len(answers)}
