"""Agreement between raters: consensus, matching, scores, ICC and intervals. The report is in `agreement.report`."""

from mitostudy.agreement.analysis import analyze
from mitostudy.agreement.changes import Cluster, clusters
from mitostudy.agreement.inputs import Detector, Deviation, ReadEffort, Settings, StudyContext, Washout
from mitostudy.agreement.phase import consensus
from mitostudy.agreement.results import Analysis

__all__ = [
    "Analysis",
    "Cluster",
    "Detector",
    "Deviation",
    "ReadEffort",
    "Settings",
    "StudyContext",
    "Washout",
    "analyze",
    "clusters",
    "consensus",
]
