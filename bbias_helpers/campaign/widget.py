"""The page on which people label items in JupyterLab. Its browser half is `widget.js`."""

from pathlib import Path
from typing import Any

import anywidget
import traitlets

from ..tables import DataError


class LabellingPage(anywidget.AnyWidget):
    """Every browser has a page of its own, which it gets from the `desk`.

    A desk, such as `Desk`, has a `setup` for the browser, and a method `answer` for its requests.
    """

    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    _css = """
        .bbias-labelling { color: var(--jp-ui-font-color1); line-height: 1.4; max-width: 60em }
        .bbias-labelling button { margin: 0.6em 0.4em 0 0; padding: 0.3em 1em }
        .bbias-labelling fieldset { border: 1px solid #8886; border-radius: 6px; margin: 0.6em 0 }
        .bbias-labelling fieldset p { white-space: pre-wrap; overflow-wrap: anywhere; margin: 0 0 0.4em }
        .bbias-labelling:focus { outline: none }
        .bbias-labelling fieldset:focus-within { border-color: var(--jp-brand-color1) }
        .bbias-labelling label { display: inline-block; margin-right: 1.5em }
        .bbias-labelling .failed { color: var(--jp-error-color1); font-weight: bold }
    """
    setup = traitlets.Dict().tag(sync=True)

    def __init__(self, desk: Any) -> None:
        super().__init__(setup=desk.setup)
        self.desk = desk
        self.on_msg(self._reply)

    def _reply(self, _widget: Any, request: dict[str, Any], _buffers: Any) -> None:
        """Answer a browser's request. Every browser hears the reply, and knows its own by `id`.

        An error is sent as the reply too, since JupyterLab hides the errors of a callback.
        """
        asker = {"id": request.pop("id")}
        try:
            self.send(asker | self.desk.answer(**request))
        except Exception as error:
            self.send(asker | {"error": str(error)})
            if not isinstance(error, DataError):
                raise

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """Show the widget, with a line of text for viewers that cannot."""
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return data | {"text/plain": "Labelling widget: open this notebook in JupyterLab."}, metadata
