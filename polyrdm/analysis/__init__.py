"""The paper's analyses, for any dataset or model. Each gives a report that `pictures.draw` can show."""

from typing import Annotated, Any, cast, get_args

from pydantic import Field

from polyrdm.analysis.accuracy import Errors
from polyrdm.analysis.base import Analysis
from polyrdm.analysis.comparisons import LearningCurve, Schemes
from polyrdm.analysis.correlation import Correlation
from polyrdm.analysis.maps import Environments, Matrix, Stretch
from polyrdm.analysis.nearsightedness import Falloff, Truncation

__all__ = [
    "AnyAnalysis",
    "Correlation",
    "Environments",
    "Errors",
    "Falloff",
    "LearningCurve",
    "Matrix",
    "Schemes",
    "Stretch",
    "Truncation",
]

AnyAnalysis = Annotated[
    Matrix | Stretch | Environments | Falloff | Truncation | Errors | Schemes | LearningCurve | Correlation,
    Field(discriminator="analysis"),
]


def checked_analysis(fields: dict[str, Any]) -> Analysis:
    """The request that `fields["analysis"]` names."""
    kinds = {kind.model_fields["analysis"].default: kind for kind in get_args(get_args(AnyAnalysis)[0])}
    return cast(Analysis, kinds[fields["analysis"]].checked(fields))
