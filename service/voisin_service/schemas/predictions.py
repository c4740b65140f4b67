"""What is asked of a ready model, and what it answers."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from voisin import Decision, Explanation, Neighbor, Question
from voisin.fitting.answer import AnswerFields
from voisin.reading import ReadOptions
from voisin_service.schemas.models import FitQuery
from voisin_service.schemas.pages import Page


class _Keep(BaseModel):
    # FastAPI cannot take a model whose building is deferred, as the library's is.
    model_config = ConfigDict(defer_build=False)

    keep: list[str] = Field(
        default=[], description="Columns to copy into the answer, as `keep=a,b` or repeated."
    )

    @field_validator("keep")
    @classmethod
    def _split(cls, values: list[str]) -> list[str]:
        return list(dict.fromkeys(name for value in values for name in value.split(",") if name))


class AnswerOptions(_Keep, Question):
    """What is wanted with the predictions."""

    model_config = _Keep.model_config


class PredictQuery(AnswerOptions, ReadOptions):
    pass


class ExplainQuery(_Keep, ReadOptions):
    top: int = Field(default=10, ge=1, le=1000, description="The most neighbours for each row.")
    contributions: bool = Field(default=False, description="Add each column's Shapley value.")


class EffectsQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    column: str = Field(description="One of the model's features.", examples=["flipper_length_mm"])


class DriftQuery(ReadOptions):
    model_config = _Keep.model_config


class RefitQuery(FitQuery, DriftQuery):
    retune: bool = Field(
        default=True,
        description="If false, a local model keeps its settings, its scales and the residuals "
        "behind its intervals, and has no held-out risk.",
    )


class StoredRiskQuery(Decision):
    model_config = _Keep.model_config


class RiskQuery(StoredRiskQuery, ReadOptions):
    pass


class Prediction(AnswerFields):
    """One prediction for each row sent, in order. Fields that do not apply are left out."""

    model: str = Field(description="The id of the model that answered.")
    kept: dict[str, list[Any]] | None = Field(
        default=None, description="The columns named by `keep`."
    )


class CellPage(Page[dict[str, Any]]):
    """A partition's cells, each with `n_rows`, `mean` and `standard_error`.

    A number `x` gives `x_lower` and `x_upper`, which are null where the cell is not cut, and
    `x_mean`. A category `c` gives `c_levels`, between bars.
    """


class KeptNeighbor(Neighbor):
    """A training row behind a prediction."""

    kept: dict[str, Any] | None = Field(
        default=None, description="This row's values in the columns named by `keep`."
    )


class RowExplanation(Explanation):
    """What one prediction is made of."""

    neighbors: list[KeptNeighbor] = Field(  # type: ignore[assignment]
        description=Explanation.model_fields["neighbors"].description
    )


class Explanations(BaseModel):
    """One explanation for each row sent, in order."""

    model: str = Field(description="The id of the model that answered.")
    explanations: list[RowExplanation] = Field(description="What each prediction is made of.")
