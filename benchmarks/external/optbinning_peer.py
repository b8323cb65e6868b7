"""optbinning's default scorecard, in an environment of its own.

It reads TRAIN and TEST, Parquet files whose outcome `y` is 0 or 1, and prints one line of JSON.
"""

import json
import sys
import time
import warnings

import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

warnings.simplefilter("ignore")
for paths in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    train, test = map(pd.read_parquet, paths)
    names = [name for name in train if name != "y"]
    labelled = [name for name in names if not pd.api.types.is_numeric_dtype(train[name])]
    train, test = (rows.astype(dict.fromkeys(labelled, object)) for rows in (train, test))
    start = time.perf_counter()
    card = Scorecard(
        BinningProcess(names, categorical_variables=labelled),
        LogisticRegression(),
        scaling_method="pdo_odds",
        scaling_method_params={"pdo": 20, "odds": 50, "scorecard_points": 600},
    ).fit(train[names], train.y)
    seconds = time.perf_counter() - start
    auc = roc_auc_score(test.y, card.predict_proba(test[names])[:, 1])
    print(json.dumps({"table": paths[0], "seconds": seconds, "auc": auc}), flush=True)
