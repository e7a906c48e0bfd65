"""scikit-learn estimators. They translate its conventions, and leave the numerics to riata."""

from ._glm import GLM, GLMCV, PoissonRegressor
from ._lasso import ElasticNet, GroupLasso, Lasso, MultiTaskElasticNet, MultiTaskLasso
from ._lasso_cv import ElasticNetCV, LassoCV, MultiTaskElasticNetCV, MultiTaskLassoCV
from ._logistic import LogisticRegression, LogisticRegressionCV
from ._paths import enet_path, lasso_path
from ._ridge import Ridge, RidgeCV
from ._svm import LinearSVC

__all__ = [
    "GLM",
    "GLMCV",
    "ElasticNet",
    "ElasticNetCV",
    "GroupLasso",
    "Lasso",
    "LassoCV",
    "LinearSVC",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MultiTaskElasticNet",
    "MultiTaskElasticNetCV",
    "MultiTaskLasso",
    "MultiTaskLassoCV",
    "PoissonRegressor",
    "Ridge",
    "RidgeCV",
    "enet_path",
    "lasso_path",
]

for _name in __all__:  # so that pickles name a public path
    globals()[_name].__module__ = __name__
