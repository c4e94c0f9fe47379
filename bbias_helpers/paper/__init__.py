"""Sections 2 to 4 of the paper, to be read beside it.

=======  ====================================================  ================================
section  what                                                  file
=======  ====================================================  ================================
2.3      random batches and the paired experiment              `designs`
2.3      TPR and FPR ratios (Figures 1 and 2)                  `ratios`
2.3      how many focal items a ratio needs                    `power`
3        the factors and Z (equations 1 and 2)                 `counts`
3        the likelihood (equation 3), and its maximum          `likelihood`, `optimizers`
3        the fitted model and β (Figure 4)                     `factor_graph`
4        the classifier                                        `logistic`
4        F, q and the objective of DA and WDA (equations 6, 7) `objective`
4        Algorithm 1 (equations 4, 5 and 8)                    `algorithm1`
5        RND and MU                                            `baselines`
=======  ====================================================  ================================

The paper is Zhuang and Young, "Leveraging In-Batch Annotation Bias for Crowdsourced Active Learning" (WSDM
2015). Its terms:

- A batch is the items that are shown together on a page. A focal item is one that an experiment shows in two
  different batches, to compare its answers.
- TPR and FPR, the true and the false positive rate, are the shares of yeses on positive and on negative
  items.
- The factor graph is the model of a page's answers. β favours some counts of answers, and Z is the
  normaliser.
- F is the classifier's utility, and q is the chance that the crowd gives a batch the hoped-for labels.
- DA (discriminative active learning) picks the batch that raises F most. WDA (weighted DA) multiplies that
  rise by q. RND picks at random, and MU by maximum uncertainty.
"""

from . import algorithm1, counts, logistic
from .designs import paired_batches, random_batches
from .factor_graph import FactorGraph, gold_features
from .objective import Problem
from .power import study_size
from .ratios import rate_ratios
