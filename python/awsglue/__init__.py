"""The library of Glue's ETL scripts, written for lakebinder from Glue's documented behaviour."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from awsglue.dynamicframe import DynamicFrame

__all__ = ["DynamicFrame"]


def __getattr__(name: str) -> Any:
    """A shell job has no PySpark, so that is imported only on demand."""
    if name not in __all__:
        raise AttributeError(f"module 'awsglue' has no attribute {name!r}")
    from awsglue.dynamicframe import DynamicFrame

    return DynamicFrame
