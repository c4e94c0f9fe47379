"""Public data by name, downloaded once from a pinned commit and checked against its sha256."""

import os
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..tables import DataError, some
from .containers import FileOptions, read_bytes
from .table import Table

HOST = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Dataset:
    """Where a public dataset's files are, and the settings that read its items."""

    credit: str
    folder: str  # under HOST
    files: dict[str, str]  # path under `folder`: sha256
    columns: dict[str, str]  # the setting `columns`
    positive: str | None = None
    judgments: str | None = None  # the member of the one .tgz file that holds crowd labels


DATASETS = {
    "snow-rte": Dataset(
        "Data: Snow, O'Connor, Jurafsky and Ng, \"Cheap and Fast -- But is it Good? Evaluating Non-Expert "
        'Annotations for Natural Language Tasks", EMNLP 2008. Licence: none is stated in the data release.',
        "edwinrobots/bayesian_combination_tutorial2/f98448e2e9a941463aa92f418eefd1f43bd5a637/"
        "snow2008_mturk_data_with_orig_files_assembled_201904",
        {
            "all_collected_data.tgz": "158786ca0caa0b668439d3381d1bacbffd5f7cbc29bfd0eb33f575ff14d64c73",
            "rte/rte1.tsv": "f59dfe1ceac428c63b463b4b6df41341e22e07faac8602aa83c5e7298908a80f",
        },
        {"item": "id", "text": "text+hypothesis", "gold": "value"},
        judgments="rte.standardized.tsv",
    ),
    "scamspot": Dataset(
        'Data: Erben and Waldis, "ScamSpot: Fighting Financial Fraud in Instagram Comments", EACL 2024 '
        "System Demonstrations. Licence: the repository is MIT and makes no statement about the comments, "
        "which third parties wrote.",
        "ScamSpot/scamspot_ig-comment-scraper/84f5ef098052b06f41dd66bb6035429b32879da4/data",
        {"comments_extracted.json": "2de275d83ef7693e08b1e411540b2d29dd30d4aa3e753c094917c74612324682"},
        {"group": "media", "gold": "type"},
        positive="scam",
    ),
    "youtube-spam": Dataset(
        'Data: Alberto, Lochter and Almeida, "TubeSpam: Comment Spam Filtering on YouTube", IEEE ICMLA 2015. '
        "Licence: CC BY 4.0 as third parties quote it from the UCI listing, not confirmed at UCI.",
        "regularized-dp/regularized-data-programming/31b1fcccd6bfc55960aa9878a58d575f404ce6df/"
        "data/TubeSpam/TubeSpam_YouTube-Spam-Collection-v1",
        {
            "Youtube01-Psy.csv": "19797e6c77690e3c8809cfd2853ae7341390636367ba66cf5d4f4083f0b88535",
            "Youtube02-KatyPerry.csv": "902c614f8ef24f987d6f614d7e6111aa5160b89a0646b68e007bd6044a3d123b",
            "Youtube03-LMFAO.csv": "702ef589860a1831956f527760a3d9737ef8a07ab36c7de35b92b8898b8c3928",
            "Youtube04-Eminem.csv": "92f54eb6b22fdf3b7ae85e1f500e5aa7442edd025e504b988a97078756187e76",
            "Youtube05-Shakira.csv": "1d8ab47b71e8037c51183b2fc62f0591a48a4b54f3a4f5d9d3043113b274e98e",
        },
        {"item": "COMMENT_ID", "text": "CONTENT", "gold": "CLASS", "group": "file"},
    ),
}


def dataset_name(source: Any) -> str:
    """Return the name in `dataset:NAME`, or a blank for any other source."""
    if not (isinstance(source, str | Path) and str(source).startswith("dataset:")):
        return ""
    name = str(source).removeprefix("dataset:").strip().lower()
    if name not in DATASETS:
        raise DataError(f"There is no {source}. After `dataset:`, write one of {some(DATASETS)}.")
    return name


def cache_folder() -> Path:
    """Return the folder in which downloads and stored replies are kept."""
    import pooch

    return Path(os.environ.get("BBIAS_CACHE") or pooch.os_cache("bbias")).expanduser()


def fetch(name: str) -> list[Path]:
    """Return a dataset's files in the cache. Those that are absent or altered are downloaded first."""
    import pooch  # slow to import, and seldom needed

    pooch.get_logger().setLevel("WARNING")
    paths = []
    for file, sha256 in DATASETS[name].files.items():
        url = f"{HOST}/{DATASETS[name].folder}/{file}"
        path = cache_folder() / name / Path(file).name
        try:
            pooch.retrieve(url, sha256, path.name, path.parent, downloader=pooch.HTTPDownloader(timeout=30))
        except (OSError, ValueError) as error:
            raise DataError(
                f"dataset:{name}: No file with the sha256 {sha256} could be downloaded "
                f"({type(error).__name__}). Get {url} another way and save it as {path}."
            ) from None
        paths.append(path)
    return paths


def dataset_tables(name: str, judgments: bool) -> list[Table]:
    """Return a dataset's crowd labels, or else its items, with its credit as a note."""
    dataset = DATASETS[name]
    if not judgments:
        files = [(path.name, path.read_bytes()) for path in fetch(name) if path.suffix != ".tgz"]
    elif dataset.judgments:
        with tarfile.open(fetch(name)[0]) as archive:
            member = next(one for one in archive if Path(one.name).name == dataset.judgments)
            files = [(member.name, archive.extractfile(member).read())]  # type: ignore[union-attr]
    else:
        raise DataError(f"dataset:{name} holds items and no crowd labels. Give it as `items_file`.")
    tables = [read_bytes(*file, FileOptions())[0] for file in files]
    tables[0].notes.insert(0, dataset.credit)
    return tables
