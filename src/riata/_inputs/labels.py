"""The labels that pandas objects carry: rows must come in one order, and the rest is matched."""

from collections.abc import Sequence
from typing import Any


def index_of(value: Any) -> Any:
    """The row labels of a pandas object or of a `Design`, or else None."""
    index = getattr(value, "index", None)
    return index if hasattr(index, "equals") else None


def common_index(index: Any, **rows: Any) -> Any:
    """The first row labels found. Refuses an argument that has the same ones in another order.

    One with other labels, as after `reset_index`, can only be meant by position.
    """
    for name, value in rows.items():
        own = index_of(value)
        if index is None:
            index = own
        elif own is not None and _is_reordering(own, index):
            raise ValueError(
                f"{name}'s index has the other arguments' row labels in another order. Align it "
                f"with {name}.loc[X.index], or pass {name}.to_numpy() to go by position"
            )
    return index


def _is_reordering(own: Any, index: Any) -> bool:
    if own.shape != index.shape or own.nlevels != index.nlevels or own.equals(index):
        return False
    # `equals` tells a nullable integer from a plain one, and `isin` does not.
    return own.isin(index).all() and index.isin(own).all() and own.tolist() != index.tolist()


def by_label(value: Any, name: str, labels: Sequence[Any] | None, what: str, axis: int = 0) -> Any:
    """A pandas object with one axis in the order of `labels`, which are `what`.

    Anything else, and an axis that is merely numbered, goes by position.
    """
    if labels is None or index_of(value) is None:
        return value
    own, labels = tuple(value.axes[axis]), tuple(labels)
    if own == labels:
        return value
    places = {label: place for place, label in enumerate(own)}
    if len(own) == len(places) and places.keys() == set(labels):
        return value.take([places[label] for label in labels], axis=axis % value.ndim)
    if own != tuple(range(len(own))):
        raise ValueError(f"{name} is labelled, but not with {what}")
    return value
