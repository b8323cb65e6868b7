"""The tables by which a score is put to use: gains by band, and the rates at each cut-off."""

import numpy as np

from logitkit.arrays import Floats
from logitkit.evaluation.ranking import Ranking


def _share(part: Floats, whole: Floats | float) -> Floats:
    return np.asarray(np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0))


def gains_table(ranking: Ranking, bands: int) -> dict[str, Floats]:
    """Bands of equal weight, the most probable first. Tied rows stay in one band."""
    mass, flagged = ranking.positive + ranking.negative, ranking.caught + ranking.alarms
    places = ((flagged - mass / 2) / flagged[-1] * bands).astype(np.intp)
    starts = np.flatnonzero(np.diff(places, prepend=-1))
    ends = np.append(starts[1:], len(mass)) - 1
    n, expected, events = (
        np.add.reduceat(values, starts)
        for values in (mass, mass * ranking.scores, ranking.positive)
    )
    recall = _share(ranking.caught[ends], ranking.caught[-1])
    return {
        "low": ranking.scores[ends],
        "high": ranking.scores[starts],
        "n": n,
        "events": events,
        "predicted": expected / n,
        "event_rate": events / n,
        "lift": _share(events / n, ranking.caught[-1] / flagged[-1]),
        "share_of_rows": flagged[ends] / flagged[-1],
        "share_of_events": recall,
        "ks": recall - _share(ranking.alarms[ends], ranking.alarms[-1]),
    }


def cutoff_table(ranking: Ranking, thresholds: Floats) -> dict[str, Floats]:
    """What follows from declining the rows from each probability on, and approving the others."""
    caught, alarms = ranking.flagged_at(thresholds)
    events, others = ranking.caught[-1], ranking.alarms[-1]
    approved = (events - caught) + (others - alarms)
    return {
        "threshold": thresholds,
        "approval_rate": approved / (events + others),
        "event_rate_approved": _share(events - caught, approved),
        "event_rate_declined": _share(caught, caught + alarms),
        "recall": _share(caught, events),
        "false_positive_rate": _share(alarms, others),
    }
