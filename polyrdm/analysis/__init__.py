"""The paper's analyses, for any dataset or model. Each gives a report that `pictures.draw` can show."""

from typing import Annotated

from pydantic import Field

from polyrdm.analysis.accuracy import Errors
from polyrdm.analysis.comparisons import LearningCurve, Schemes
from polyrdm.analysis.maps import Environments, Matrix, Stretch
from polyrdm.analysis.nearsightedness import Falloff, Truncation

__all__ = [
    "AnyAnalysis",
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
    Matrix | Stretch | Environments | Falloff | Truncation | Errors | Schemes | LearningCurve,
    Field(discriminator="analysis"),
]
