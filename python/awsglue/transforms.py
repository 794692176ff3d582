"""The transforms as classes, as Glue Studio's scripts call them: `ApplyMapping.apply(frame=..., mappings=...)`.

In each, `more` and `named` are the further parameters of DynamicFrame's method.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from awsglue.dynamicframe import DynamicFrame, DynamicFrameCollection, DynamicRecord

Given = Mapping[str, Any] | None
Paths = str | Sequence[str]


class GlueTransform:
    """A script's own transform defines `__call__`."""

    @classmethod
    def name(cls) -> str:
        return cls.__name__

    @classmethod
    def apply(cls, *arguments: Any, **named: Any) -> Any:
        return cls()(*arguments, **named)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        raise NotImplementedError(f"{self.name()} does not define __call__.")


def _on_each(
    transform: type[GlueTransform], parameter: str, named: dict[str, Any]
) -> Callable[[DynamicFrame, str], Any]:
    return lambda frame, context: transform.apply(**{parameter: frame}, transformation_ctx=context, **named)


class ApplyMapping(GlueTransform):
    def __call__(
        self, frame: DynamicFrame, mappings: Iterable[Sequence[str]], *more: Any, **named: Any
    ) -> DynamicFrame:
        return frame.apply_mapping(mappings, *more, **named)


class Coalesce(GlueTransform):
    def __call__(self, frame: DynamicFrame, num_partitions: int, *more: Any, **named: Any) -> DynamicFrame:
        return frame.coalesce(num_partitions, *more, **named)


class DropFields(GlueTransform):
    def __call__(self, frame: DynamicFrame, paths: Paths, *more: Any, **named: Any) -> DynamicFrame:
        return frame.drop_fields(paths, *more, **named)


class DropNullFields(GlueTransform):
    def __call__(self, frame: DynamicFrame, *more: Any, **named: Any) -> DynamicFrame:
        return frame.drop_null_fields(*more, **named)


class ErrorsAsDynamicFrame(GlueTransform):
    def __call__(self, frame: DynamicFrame) -> DynamicFrame:
        return frame.errorsAsDynamicFrame()


class Filter(GlueTransform):
    def __call__(
        self, frame: DynamicFrame, f: Callable[[DynamicRecord], object], *more: Any, **named: Any
    ) -> DynamicFrame:
        return frame.filter(f, *more, **named)


class FlatMap(GlueTransform):
    def __call__(
        self,
        dfc: DynamicFrameCollection,
        BaseTransform: type[GlueTransform],
        frame_name: str,
        transformation_ctx: str = "",
        **base_kwargs: Any,
    ) -> DynamicFrameCollection:
        return dfc.flatmap(_on_each(BaseTransform, frame_name, base_kwargs), transformation_ctx)


class Join(GlueTransform):
    def __call__(
        self, frame1: DynamicFrame, frame2: DynamicFrame, keys1: Paths, keys2: Paths, *more: Any, **named: Any
    ) -> DynamicFrame:
        return frame1.join(keys1, keys2, frame2, *more, **named)


class Map(GlueTransform):
    def __call__(
        self, frame: DynamicFrame, f: Callable[[DynamicRecord], Mapping[str, Any]], *more: Any, **named: Any
    ) -> DynamicFrame:
        return frame.map(f, *more, **named)


class MapToCollection(GlueTransform):
    def __call__(
        self,
        dfc: DynamicFrameCollection,
        BaseTransform: type[GlueTransform],
        frame_name: str,
        transformation_ctx: str = "",
        **base_kwargs: Any,
    ) -> DynamicFrameCollection:
        return dfc.map(_on_each(BaseTransform, frame_name, base_kwargs), transformation_ctx)


class Relationalize(GlueTransform):
    def __call__(
        self,
        frame: DynamicFrame,
        staging_path: str | None = None,
        name: str = "roottable",
        options: Given = None,
        *more: Any,
        **named: Any,
    ) -> DynamicFrameCollection:
        return frame.relationalize(name, staging_path, options, *more, **named)


class RenameField(GlueTransform):
    def __call__(self, frame: DynamicFrame, old_name: str, new_name: str, *more: Any, **named: Any) -> DynamicFrame:
        return frame.rename_field(old_name, new_name, *more, **named)


class Repartition(GlueTransform):
    def __call__(self, frame: DynamicFrame, num_partitions: int, *more: Any, **named: Any) -> DynamicFrame:
        return frame.repartition(num_partitions, *more, **named)


class ResolveChoice(GlueTransform):
    def __call__(self, frame: DynamicFrame, *more: Any, **named: Any) -> DynamicFrame:
        return frame.resolveChoice(*more, **named)


class SelectFields(GlueTransform):
    def __call__(self, frame: DynamicFrame, paths: Paths, *more: Any, **named: Any) -> DynamicFrame:
        return frame.select_fields(paths, *more, **named)


class SelectFromCollection(GlueTransform):
    def __call__(self, dfc: DynamicFrameCollection, key: str, transformation_ctx: str = "") -> DynamicFrame:
        return dfc.select(key, transformation_ctx)


class Spigot(GlueTransform):
    def __call__(self, frame: DynamicFrame, path: str, options: Given = None, *more: Any, **named: Any) -> DynamicFrame:
        return frame.spigot(path, options, *more, **named)


class SplitFields(GlueTransform):
    def __call__(
        self, frame: DynamicFrame, paths: Sequence[str], name1: str = "", name2: str = "", *more: Any, **named: Any
    ) -> DynamicFrameCollection:
        return frame.split_fields(paths, name1 or f"{frame.name}1", name2 or f"{frame.name}2", *more, **named)


class SplitRows(GlueTransform):
    def __call__(
        self,
        frame: DynamicFrame,
        comparison_dict: Mapping[str, Mapping[str, Any]],
        name1: str = "frame1",
        name2: str = "frame2",
        *more: Any,
        **named: Any,
    ) -> DynamicFrameCollection:
        return frame.split_rows(comparison_dict, name1, name2, *more, **named)


class Unbox(GlueTransform):
    def __call__(self, frame: DynamicFrame, path: str, format: str, *more: Any, **named: Any) -> DynamicFrame:
        return frame.unbox(path, format, *more, **named)


class Union(GlueTransform):
    def __call__(self, frame1: DynamicFrame, frame2: DynamicFrame, *more: Any, **named: Any) -> DynamicFrame:
        return frame1.union(frame2, *more, **named)


class UnnestFrame(GlueTransform):
    def __call__(self, frame: DynamicFrame, *more: Any, **named: Any) -> DynamicFrame:
        return frame.unnest(*more, **named)
