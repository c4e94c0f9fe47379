"""The tables that every method takes: judgments, items, features and labels.

Every function returns a sorted copy with string ids, so that no result depends on the caller's
row order, index or id type, and the caller's table is never modified.
"""

from .classes import (
    MAX_CLASSES,
    MAX_JUDGED_CLASSES,
    NO,
    YES,
    Classes,
    as_flags,
    as_labels,
    as_names,
    class_codes,
    class_key,
    class_keys,
    classes_of,
    cut_of,
    flags_in,
    gold_like,
    is_binary,
    label_table,
    word,
)
from .coding import MISSING, Coding, against_rest
from .corrections import UNAIDED, corrections
from .errors import DataError, check_call, count, some
from .errors import unknown_name as __getattr__
from .features import by_item, feature_matrix, fit_of, with_columns
from .judgments import (
    DEALT_WITHIN_GROUPS,
    MAX_PAGE_SIZE,
    as_items,
    as_judgments,
    as_votes,
    commonest_size,
    gold_of,
    on_test_questions,
    one_per_item,
    own_items,
    page_sizes,
)
from .keys import (
    among,
    as_list,
    as_text,
    codes,
    each,
    group_codes,
    has,
    indicators,
    means,
    places,
    places_within,
    renumber,
    text_of,
    totals,
    varies,
)
from .results import ResultTable
from .votes import Votes
