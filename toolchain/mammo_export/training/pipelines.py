"""The small classifiers that are fitted on embeddings."""

from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC


def linear_pipeline() -> Pipeline:
    # Least squares has a closed form, which a search can afford. Hundreds of alike values need a firm penalty.
    return Pipeline([("scaler", StandardScaler()), ("ridge", RidgeClassifier(1000, class_weight="balanced"))])


def svm_pipeline() -> Pipeline:
    # Balanced, as the paper's sample was. Otherwise, with few cancers, "benign" for all is the most accurate.
    return Pipeline([("scaler", StandardScaler()), ("svm", SVC(class_weight="balanced"))])
