"""The bases of the library's typed settings and results, which the service uses as they are."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from voisin.support.arrays import LARGEST
from voisin.support.errors import Refusal


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise Refusal(f"expected a number, got {value}")
    return value


NotBoolean = BeforeValidator(_no_boolean)
Auto = Literal["auto"]
Count = Annotated[int, Field(ge=1, le=2**31), NotBoolean]
Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST), NotBoolean]
Positive = Annotated[float, Field(gt=0, le=LARGEST), NotBoolean]
Label = bool | int | float | str


class Result(BaseModel):
    """A typed answer. The docstring under each field is its description."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)


class Settings(Result):
    """What a user asks for. An unknown field is refused, so that no typo passes for a default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> Self:
        """Validate the fields, with a message of one line for each fault."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            faults = [
                f"{'.'.join(map(str, fault['loc']))}: {fault['msg']} (got {fault['input']!r:.80})."
                for fault in error.errors()
            ]
            raise Refusal("\n".join(faults)) from None
