"""Models, as clients request and see them."""

import re
from datetime import datetime
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    WithJsonSchema,
    computed_field,
    field_validator,
)

from voisin import Description, Fitted, Recipe, RiskReport
from voisin.onnx.graph import Onnx
from voisin_service.addresses import address
from voisin_service.schemas.jobs import Status
from voisin_service.schemas.pages import Page, PageQuery

NAME_PATTERN = r"[A-Za-z][A-Za-z0-9_.-]{0,63}"
ID_PREFIXES = ("ds_", "mdl_", "bat_")
MAX_WAIT_SECONDS = 3600


def _check_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name) or name.startswith(ID_PREFIXES):
        raise ValueError(
            f"{name[:80]!r} is not a valid name; use a letter, then up to 63 letters, digits, "
            f"'_', '.' or '-', and do not start as an id does ({', '.join(ID_PREFIXES)})"
        )
    return name


Name = Annotated[
    str,
    AfterValidator(_check_name),
    WithJsonSchema({"type": "string", "pattern": f"^{NAME_PATTERN}$"}),
]


class FitRequest(Recipe):
    """What to fit, and on which dataset."""

    # FastAPI cannot take as a body a model whose building is deferred, as the library's is.
    model_config = ConfigDict(defer_build=False)

    dataset: str = Field(
        max_length=200,
        description="The training dataset: its id, or a name, which means the newest dataset of "
        "that name.",
    )
    name: Name | None = Field(
        default=None, description="Each fit under a name becomes that name's next version."
    )


class OnnxRequest(FitRequest):
    """What stands for the request of a model that was imported as ONNX."""

    method: Onnx = Field(description="Only its kind.")  # type: ignore[assignment]


class WaitQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    wait: float = Field(
        default=0, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the job to end."
    )


class FitQuery(WaitQuery):
    wait: float = Field(
        default=30, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait before answering 202."
    )


class ImportQuery(FitQuery):
    name: Name | None = Field(
        default=None,
        description="The model becomes this name's next version. By default it has only an id.",
    )
    target: str | None = Field(default=None, description="For ONNX: the column that it predicts.")
    features: list[str] | None = Field(
        default=None,
        description="For ONNX: the columns of an input matrix in training's order, as `a,b` or "
        "repeated. An input of one column takes the name that is spelled like its own.",
    )
    classes: list[str] | None = Field(
        default=None, description="For ONNX: names for the classes 0, 1 and so on, as `no,yes`."
    )
    positive_class: str | None = Field(
        default=None, description="For ONNX: of two classes, the one that `threshold` is about."
    )

    @field_validator("features", "classes")
    @classmethod
    def _split(cls, values: list[str] | None) -> list[str] | None:
        """A name can hold a comma when the parameter is repeated."""
        return values[0].split(",") if values and len(values) == 1 else values


class ModelsQuery(PageQuery):
    name: Name | None = Field(default=None, description="Only the versions of this name.")


class _Summary(BaseModel):
    id: str = Field(description="The model's id.")
    name: str | None = Field(description="The name that it is a version of.")
    version: int | None = Field(description="Counts from 1 under each name; never used twice.")
    aliases: list[str] = Field(description="The aliases that point at this version.")
    status: Status = Field(description="How far the fit is.")
    progress: float = Field(description="The share of the fit that is done, from 0 to 1.")
    error: str | None = Field(description="Why the fit failed.")


# Pydantic lists the last base's fields first, and the summary should open the answer.
class Model(Description, _Summary):
    """A model, in any state. Once it is ready, only its aliases change."""

    fitted: Fitted | None = Field(description="The settings that the fit chose.")
    risk: RiskReport | None = Field(description="The risk measured at the fit.")
    request: FitRequest | OnnxRequest = Field(
        description="The request, with its defaults filled in."
    )
    imported: bool = Field(description="Whether it came from a file, and so has no dataset here.")
    pinned: dict[str, str] = Field(description="The id that each `model` member was pinned to.")
    created_at: datetime = Field(description="When the model was requested.")

    @computed_field(description="The path of its report, a web page; null until it is ready.")  # type: ignore[prop-decorator]
    @property
    def report(self) -> str | None:
        return address(f"/v1/models/{self.id}/report") if self.status is Status.READY else None


class ModelPage(Page[Model]):
    """Models, the newest first."""
