"""optbinning's default scorecard, in an environment of its own.

It reads TRAIN and TEST, Parquet files whose outcome `y` is 0 or 1, and prints one line of JSON.
"""

import json
import sys
import time
import warnings

import pandas as pd
from optbinning import BinningProcess, OptimalBinning, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score


def fit(rows: pd.DataFrame) -> Scorecard:
    return Scorecard(
        BinningProcess(names, categorical_variables=labelled),
        LogisticRegression(),
        scaling_method="pdo_odds",
        scaling_method_params={"pdo": 20, "odds": 50, "scorecard_points": 600},
    ).fit(rows[names], rows.y)


warnings.simplefilter("ignore")
train, test = map(pd.read_parquet, sys.argv[1:])
names = [name for name in train if name != "y"]
labelled = [name for name in names if not pd.api.types.is_numeric_dtype(train[name])]
train, test = (rows.astype(dict.fromkeys(labelled, object)) for rows in (train, test))
OptimalBinning().fit(list(range(400)), train.y[:400])  # so that its solver is loaded
start = time.perf_counter()
card = fit(train)
seconds = time.perf_counter() - start
auc = roc_auc_score(test.y, card.predict_proba(test[names])[:, 1])
print(json.dumps({"seconds": seconds, "auc": auc}))
