import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from bbias_helpers.experiment.metrics import evaluate
from bbias_helpers.paper import logistic


def problem(m, n=150):
    rng = np.random.default_rng(m)
    design = logistic.design_matrix(rng.normal(size=(n, 4)))
    shares = np.exp(design[:, :4] @ rng.normal(0, 3, (4, m)) + rng.normal(size=(n, m)))
    return design, shares / shares.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("m", [2, 4])
def test_soft_labels_match_scikit_learn_on_weighted_rows(m):
    design, targets = problem(m)
    peer = LogisticRegression(C=1 / 0.5 if m == 2 else 1 / (2 * 0.5), tol=1e-10)
    peer.fit(
        np.repeat(design[:, :-1], m, axis=0), np.tile(range(m), len(design)), sample_weight=targets.ravel()
    )
    ours = logistic.probabilities(design, logistic.fit(design, targets, 0.5))
    np.testing.assert_allclose(ours, peer.predict_proba(design[:, :-1]), atol=1e-3)


def test_held_out_predictions_match_real_refits():
    design, targets = problem(2, n=80)
    targets = targets.round()
    refits = [
        logistic.probabilities(
            design[[i]], logistic.fit(np.delete(design, i, 0), np.delete(targets, i, 0), 0.3)
        )[0]
        for i in range(80)
    ]
    np.testing.assert_allclose(logistic.held_out_probabilities(design, targets, 0.3, {}), refits, atol=0.004)
    assert np.abs(logistic.probabilities(design, logistic.fit(design, targets, 0.3)) - refits).max() > 0.03


def test_columns_in_other_units_or_constant_change_nothing():
    features = np.random.default_rng(0).normal(size=(50, 3))
    features /= features.std(axis=0)
    rescaled = np.column_stack([features * [1, 1e6, 1e-3] + 7, np.full(50, 0.1)])
    np.testing.assert_allclose(logistic.design_matrix(rescaled), logistic.design_matrix(features), atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_metrics_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    gold, validation_gold = (rng.random((2, 300)) < 0.3).astype(int)
    p, validation_p = (
        np.clip(0.35 * y + rng.normal(0.3, 0.17, 300), 0, 1).round(2) for y in (gold, validation_gold)
    )
    precision, recall, _ = metrics.precision_recall_curve(gold, p)

    def tuned(beta):
        thresholds = np.unique(validation_p)[::-1]
        best = max(
            thresholds, key=lambda t: metrics.fbeta_score(validation_gold, validation_p >= t, beta=beta)
        )
        return metrics.fbeta_score(gold, p >= best, beta=beta)

    assert evaluate(gold, p, validation_gold, validation_p) == pytest.approx(
        {
            "average_precision": metrics.average_precision_score(gold, p),
            "auc": metrics.roc_auc_score(gold, p),
            "f05": metrics.fbeta_score(gold, p >= 0.5, beta=0.5),
            "f1_tuned": tuned(1),
            "f05_tuned": tuned(0.5),
            "recall_at_95": recall[precision >= 0.95].max(),
            "recall_at_90": recall[precision >= 0.90].max(),
        }
    )


def test_twenty_classes_on_many_features_fit_as_scikit_learns_do():
    rng = np.random.default_rng(0)
    kind = np.arange(400) % 20
    design = logistic.design_matrix(rng.normal(size=(20, 60))[kind] + 2 * rng.normal(size=(400, 60)))
    ours = logistic.probabilities(design, logistic.fit(design, np.eye(20)[kind], 0.05))
    peer = LogisticRegression(C=1 / (2 * 0.05), tol=1e-9, max_iter=2000).fit(design[:, :-1], kind)
    np.testing.assert_allclose(ours, peer.predict_proba(design[:, :-1]), atol=2e-3)
