"""How to get each statistic of the reference files from a model."""

from functools import cached_property

import numpy as np

import logitkit as lk
from logitkit import learn

KEYWORDS = {"target_levels": "levels", "frequency_weights": "weights"} | {
    name: name
    for name in ("positive", "offset", "categorical", "link", "missing", "trials", "strata")
}
KEYWORDS["nonparallel"] = "nonparallel"
SCORES = {"auc": "auc", "auc_delong_se": "auc_se", "brier": "brier", "accuracy": "accuracy"}


def pairs(frame):
    return {name: [row.low, row.high] for name, row in frame.iterrows()}


def rows(frame, *columns):
    return frame[list(columns)].to_dict("index")


class Statistics:
    """Each attribute is the statistic of that name; the rest are in the summary's dict."""

    def __init__(self, case, data, frame, **reading):
        self.case, self.frame, self.options = case, frame, case["options"]
        self.keywords = {KEYWORDS[k]: v for k, v in self.options.items() if k in KEYWORDS}
        family = case["kind"] if case["kind"] in ("ordinal", "multinomial") else "binary"
        self.keywords |= {"data": data, "family": family, **reading}
        self.model = self.refit()
        self.summary = self.model.summary().to_dict()

    def refit(self, **changes):
        return lk.fit(self.case["formula"], **self.keywords | changes)

    def __getattr__(self, name):
        if name in ("se_hc0", "se_hc1", "se_hc2", "se_hc3"):
            return self.refit(se=name[3:]).se.to_dict()
        if name in ("tjur_r2", "pearson_chi2"):
            return self.model.diagnostics()[name]
        if name in SCORES:
            return self.evaluation[SCORES[name]]
        return self.summary[name] if name in self.summary else getattr(self.model, name)

    @property
    def profile_ci(self):
        return pairs(self.model.intervals(method="profile")[: self.model.coef.size])

    @property
    def lr_tests(self):
        return self.model.term_tests().to_dict("index")

    @property
    def wald_tests(self):
        return self.model.term_tests("wald", list(self.case["expected"]["wald_tests"])).to_dict(
            "index"
        )

    @property
    def gvif(self):
        return self.model.vif().gvif.to_dict()

    @property
    def influence(self):
        return self.model.influence()[:10].drop(columns="residual").to_dict("list")

    @property
    def ame(self):
        table = self.model.marginal_effects()
        if self.model.family == "binary":
            return rows(table, "estimate", "se")
        by_term = table.rename(index=str).groupby("term")
        return {term: rows(own.droplevel("term"), "estimate", "se") for term, own in by_term}

    @property
    def hosmer_lemeshow(self):
        test = self.model.hosmer_lemeshow()
        return test.to_dict() | test.attrs

    @property
    def nominal_test(self):
        return self.model.proportional_odds_test().dropna().to_dict("index")

    @property
    def brant(self):
        return self.model.proportional_odds_test("brant").to_dict("index")

    @property
    def first_rows(self):
        first = self.frame[:5]
        probabilities = self.model.predict_proba(first)
        if self.model.family != "binary":
            return {"probabilities": probabilities}
        if self.model.method == "firth":
            return {"probability": probabilities[:, 1]}
        table = self.model.predict_intervals(first)
        return {
            "linear_predictor": self.model.predict_linear(first),
            "linear_predictor_se": table.linear_predictor_se,
            "probability": probabilities[:, 1],
            "probability_ci": table[["low", "high"]],
        }

    @cached_property
    def clustered(self):
        return self.refit(cluster=self.options["cluster"])

    @property
    def n_clusters(self):
        return self.clustered.summary().to_dict()["n_clusters"]

    @property
    def se_cluster(self):
        return self.clustered.se.to_dict()

    @property
    def se_cluster_raw(self):
        return (self.clustered.se * np.sqrt(1 - 1 / self.n_clusters)).to_dict()

    @property
    def se_cluster_hc1(self):
        return self.refit(cluster=self.options["cluster"], se="hc1").se.to_dict()

    @property
    def se_hc0_sampling_weights(self):
        return self.refit(weights=None, sampling_weights=self.keywords["weights"]).se.to_dict()

    @property
    def bic_counting_rows(self):
        return self.model.aic + len(self.model.coef) * (np.log(len(self.frame)) - 2)

    @property
    def se_observed(self):
        """An ordinal model of two levels is the same model, with the observed information."""
        flipped = self.refit(family="ordinal", levels=self.model.classes[::-1])
        return {"Intercept": flipped.thresholds_se.iloc[0], **flipped.se}

    @property
    def se_logistf(self):
        """Its information gives each row the weight 1 + leverage."""
        X = np.column_stack([np.ones(len(self.frame)), self.frame[self.model.selected]])
        weights = self.model.predict_proba(self.frame).prod(1) * (
            1 + self.model.influence().leverage
        )
        errors = np.sqrt(np.linalg.inv(X.T * weights.to_numpy() @ X).diagonal())
        return dict(zip(self.model.coef.index, errors, strict=True))

    @property
    def infinite_mle(self):
        signs = np.where(self.model.coef[self.model.separating_columns] > 0, "+inf", "-inf")
        return dict(zip(self.model.separating_columns, signs.tolist(), strict=True))

    @property
    def loglik_bernoulli(self):
        return -self.summary["mean_log_loss"] * self.summary["n_trials"]

    @property
    def rank(self):
        return len(self.model.coef)

    @property
    def missing_by_column(self):
        (note,) = (note for note in self.summary["notes"] if "missing values" in note)
        counts = (part.split(": ") for part in note.split("(")[1].rstrip(")").split(", "))
        return {name: int(count) for name, count in counts}

    @cached_property
    def evaluation(self):
        return self.model.evaluate(self.keywords["data"], sheet=self.keywords.get("sheet"))

    @property
    def auc_delong_ci(self):
        return [self.evaluation.auc_low, self.evaluation.auc_high]

    @property
    def n_correct(self):
        return np.trace(self.evaluation.confusion_matrix)

    @property
    def mean_loss_gradient_at_zero(self):
        X = np.column_stack([np.ones(len(self.frame)), self.frame[self.model.selected]])
        gradient = learn.gradient(np.zeros(3), X, self.frame[self.summary["outcome"]])
        return dict(zip(self.model.coef.index, gradient, strict=True))

    @property
    def probability_at_45_85(self):
        return self.model.predict_proba({"exam1": [45], "exam2": [85]})[0, 1]
