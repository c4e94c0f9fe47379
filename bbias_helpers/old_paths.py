"""Where modules used to be. Notebooks that `bbias init` copied import them from there, and still run."""

import sys
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "aggregation": "labels.aggregation",
    "agreement": "audit.agreement",
    "campaign.plot": "workbook.plots",
    "campaign.widget": "workbook.labelling",
    "cases": "audit.cases",
    "classifier": "labels.classifier",
    "counts": "factor_graph.counts",
    "curves": "experiment.curves",
    "dawid_skene": "labels.dawid_skene",
    "designs": "selection.designs",
    "example": "crowds.example",
    "features": "labels.features",
    "fitted_crowd": "crowds.fitted",
    "inputs": "workbook.inputs",
    "likelihood": "factor_graph.likelihood",
    "markup": "workbook.markup",
    "metrics": "experiment.metrics",
    "optimizers": "factor_graph.optimizers",
    "parameters": "workbook.parameters",
    "plots": "workbook.plots",
    "ratios": "audit.ratios",
    "report": "cli.report",
    "runner": "cli.runner",
    "studies": "experiment.studies",
    "sweeps": "experiment.sweeps",
    "widgets": "workbook.widgets",
    "writing": "reading.writing",
}


class OldPaths(Loader):
    """An entry of `sys.meta_path` that answers an old path with the module at its new one."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        return ModuleSpec(name, self) if package == __package__ and old in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.partition(".")[2]
        sys.modules[module.__name__] = import_module(f"{__package__}.{MOVED[old]}")
