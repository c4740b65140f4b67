"""A stream's report."""

from typing import Any, NamedTuple

from voisin.streams.summary import LossRisk, Scored
from voisin_service.figures import number, percent
from voisin_service.report import stream_plots, templates
from voisin_service.schemas.streams import Stream, StreamQuery

MOST_MEMBERS = 30
# In standard errors.
CLEAR = 2


class Measure(NamedTuple):
    """A loss, in the form that people know."""

    name: str
    is_root: bool = False
    is_share: bool = False

    def of(self, loss: Any) -> Any:
        return loss**0.5 if self.is_root else loss

    @property
    def axis(self) -> str:
        return f"{self.name[0].upper()}{self.name[1:]} so far" + ", %" * self.is_share

    def drawn(self, losses: Any) -> Any:
        return 100 * losses if self.is_share else self.of(losses)

    def text(self, risk: LossRisk) -> str:
        return (percent if self.is_share else number)(self.of(risk.loss))

    def against(self, ours: LossRisk, theirs: LossRisk) -> str:
        if ours.loss == theirs.loss:
            return "the same as"
        if not theirs.loss:
            return "above"
        change = self.of(ours.loss / theirs.loss) - 1
        return f"{percent(abs(change))} {'above' if change > 0 else 'below'}"


def render_stream(stream: Stream, scored: Scored, query: StreamQuery) -> str:
    measure = _measure(stream, scored)
    ranked = sorted(stream.members, key=lambda member: -member.weight)
    plots = {}
    if scored.n_rows > 1 and scored.steps.times[0] < scored.steps.times[-1]:
        plots = stream_plots.plots(stream, scored, measure.axis, measure.drawn)
    return templates.render(
        "stream.html",
        stream.name if query.series is None else f"{stream.name}: {query.series}",
        stream=stream,
        risk=stream.risk,
        query=query,
        measure=measure,
        ranked=ranked,
        most=MOST_MEMBERS,
        clear=CLEAR,
        has_classes=scored.has_classes,
        plots=plots,
    )


def _measure(stream: Stream, scored: Scored) -> Measure:
    if scored.has_classes:
        return Measure("Brier score")
    return {
        "squared": Measure("RMSE", is_root=True),
        "absolute": Measure("mean absolute error"),
        "percentage": Measure("mean percentage error", is_share=True),
        "pinball": Measure("pinball loss"),
    }[stream.loss]
