"""`bbias predict`: label the items of a file with a saved classifier."""

from argparse import Namespace

from ..learning.classifier import Classifier
from ..reading import MISSING, input_files, items_in, read_features
from ..reading.table import naming
from ..reading.writing import write_csv
from ..tables import DataError, count, is_binary


def predict(options: Namespace) -> None:
    sources = [options.classifier, *input_files([*filter(None, [options.items, options.features])])]
    if options.out.resolve() in [path.resolve() for path in sources]:
        raise DataError(f"Writing to {options.out} would overwrite an input. Choose another --out.")
    classifier = Classifier.load(options.classifier, embedding=options.embedding)
    if options.threshold is not None:
        if len(classifier.classes_) > 2:
            raise DataError(f"--threshold takes two classes, not {len(classifier.classes_)}. Leave it out.")
        classifier.threshold = options.threshold
    try:
        items, _, notes = items_in(
            options.items, None, options.columns, MISSING, not options.features, options.encoding
        )
    except DataError as error:
        raise DataError(str(error).replace("`item_columns` (`columns` in read_items)", "--columns")) from None
    with naming(options.items):
        features = read_features(options.features, encoding=options.encoding) if options.features else None
        predicted = classifier.predict(items, features)
    if items["item"].str.isdecimal().all():
        predicted = predicted.sort_index(key=lambda ids: ids.str.zfill(30))
    write_csv(predicted.round(6).join(items.set_index("item").filter(["text"])), options.out)

    names = predicted["label"].map({0: "no", 1: "yes"} if is_binary(predicted["label"]) else repr)
    *others, last = [f"{n:,} {name}" for name, n in names.value_counts().items()]
    tally = f"{', '.join(others)} and {last}" if others else last
    notes = [note for note in notes if "`item_columns`" not in note]
    print(*notes, f"Labelled {count(len(predicted), 'item')}: {tally}.", sep="\n")
    if not options.features and (blank := items["text"].isna().sum()):
        print(f"Items with no text, whose labels mean nothing: {blank:,}.")
    print(f"Predictions: {options.out.resolve()}")
