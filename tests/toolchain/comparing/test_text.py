import numpy as np

from mammo_export.comparing.text import comparison_text
from mammo_export.metrics.significance import analyse

EXPECTED = r"""## masses.auc

| Variant | Mean | Standard deviation |
| --- | --- | --- |
| \<a\> | 0.800 (0.552 to 1.048) | 0.100 |
| b\|c | 0.600 (0.352 to 0.848) | 0.100 |

| First | Second | First less second | Paired t-test p | Holm's p | Cohen's d |
| --- | --- | --- | --- | --- | --- |
| \<a\> | b\|c | +0.200 (-0.230 to +0.630) | 0.184 | 0.184 | +2.00 |

One-way ANOVA: F(1, 4) = 6.00, p = 0.0705.

Repeated-measures ANOVA: F(1, 2) = 4.00, p = 0.184.

## images.auc

No variant has this figure in every run. These are there: masses.auc.
"""


def test_a_comparison_of_two_variants():
    figures = {"masses.auc": analyse({"<a>": np.array([0.7, 0.8, 0.9]), "b|c": np.array([0.6, 0.7, 0.5])})}
    text = comparison_text({"patients": 9, "folds": 3, "seeds": 1, "figures": figures}, ["masses.auc", "images.auc"])
    assert text.partition("\n\n")[2] == EXPECTED
