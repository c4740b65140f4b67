"""From format 1, of Voisin 0.1.0, which named each type by its Python class."""

from voisin.files.manifest import Fields, Objects, Reference, Rewriting
from voisin.support.arrays import Array

_TAGS = {
    "Additive": "member.additive",
    "Aggregation": "aggregate",
    "Axis": "axis",
    "Basis": "member.basis",
    "Borrowed": "model.predictor",
    "BoundedLinear": "member.bounded_linear",
    "Boxes": "partition.boxes",
    "CellAverage": "partition.predictor",
    "Classification": "design.classification",
    "Coefficients": "linear.scorer",
    "Column": "column",
    "ColumnMember": "member.column",
    "ColumnValues": "column.predictor",
    "ColumnWarning": "column_warning",
    "Combination": "aggregate.predictor",
    "Consistency": "consistency",
    "Constant": "member.constant",
    "ConstantValue": "constant.predictor",
    "Corrected": "member.corrected",
    "Design": "design",
    "Edges": "partition.edges",
    "Encoding": "design.category",
    "ExtraTrees": "member.extra_trees",
    "Fit": "fit",
    "FittedAggregate": "aggregate.fitted",
    "FittedKernel": "kernel.fitted",
    "FittedMember": "aggregate.fitted_member",
    "GradientBoosting": "member.gradient_boosting",
    "Grid": "partition.grid",
    "Halfspace": "member.halfspace",
    "Halfspaces": "member.halfspaces",
    "HeldOut": "held_out",
    "Intervals": "intervals",
    "KNN": "knn",
    "KNNMember": "member.knn",
    "Kernel": "kernel",
    "KernelAverage": "kernel.predictor",
    "KernelMember": "member.kernel",
    "Linear": "member.linear",
    "Metric": "metric",
    "Model": "model",
    "Neighbors": "knn.predictor",
    "Part": "aggregate.part",
    "Partition": "partition",
    "PartitionMember": "member.partition",
    "Pinned": "member.model",
    "Quantiles": "quantiles",
    "QuickKNN": "member.quick_knn",
    "QuickKernel": "member.quick_kernel",
    "RandomForest": "member.random_forest",
    "Regression": "design.regression",
    "Sample": "sample",
    "Scores": "predictions",
    "Sets": "sets",
    "Single": "aggregate.single",
    "Slopes": "kernel.slopes",
    "Source": "source",
    "Space": "space",
    "Splines": "linear.splines",
    "Step": "halfspace.predictor",
    "Steps": "halfspaces.bank",
    "Sum": "corrected.predictor",
    "Table": "table",
    "TreeSum": "trees.scorer",
    "Trees": "trees",
    "TuningCurve": "tuning_curve",
    "Waves": "basis.bank",
}


def upgrade(objects: Objects, arrays: dict[str, Array]) -> Objects:
    new = Rewriting(objects)
    for entry in new:
        entry["type"] = _TAGS[entry["type"]]
        _upgrade_fields(entry["type"], entry["fields"], new, arrays)
    return new.objects


def _upgrade_fields(tag: str, fields: Fields, new: Rewriting, arrays: dict[str, Array]) -> None:
    match tag:
        case "sample":
            fields["target"] = new.add("target", {"name": "y", "classes": fields.pop("classes")})
            fields["random_state"] = fields.pop("seed")
            del fields["withheld"]
        case "halfspaces.bank" | "basis.bank" | "aggregate.predictor":
            fields["target"] = _target(fields.pop("n_targets"), new)
            fields.pop("best_member", None)
        case "corrected.predictor":
            trend = new.fields(fields["trend"])
            width = len(arrays[trend["value"]["array"]]) if "value" in trend else 1
            fields["target"] = _target(trend.get("n_classes", width), new)
        case "member.model":
            referent = {"reference": fields.pop("label"), "fit": fields.pop("source")}
            fields["model"] = new.add("model.referent", referent)
        case "model.predictor":
            fields["places"], fields["width"] = fields.pop("targets"), fields.pop("n_targets")
        case "predictions":
            del fields["is_classification"]
        case "held_out":
            rivals = {name: fields.pop(name) for name in ("baseline", "best_member")}
            fields["rivals"] = {"map": {name: rival for name, rival in rivals.items() if rival}}
            fields["predictions"] = fields.pop("scores")
        case "model":
            name = new.fields(fields["source"]).pop("target")
            new.fields(fields["fit"], "sample", "target")["name"] = name
            fields["on_training"] = fields.pop("training_scores")


def _target(width: int, new: Rewriting) -> Reference:
    """For a predictor that knew only how many classes there are, and needs no more."""
    return new.add("target", {"name": "y", "classes": list(range(width)) if width > 1 else None})
