"""What the user's objects held before a trace, so that what it writes can be found and undone.

Containers are read and written by the methods of Python's own, so no code of a subclass runs.
"""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Collection, Sequence
from typing import Any

MISSING: Any = object()  # the value of a key that is not there


class Snapshot(ABC):
    def __init__(self, target: Any) -> None:
        self.target = target
        self.original = self.read()

    @abstractmethod
    def read(self) -> Any:
        """A copy of what the target holds now."""

    @abstractmethod
    def has_changed(self) -> bool: ...

    @abstractmethod
    def put_back(self) -> None: ...


def undo(snapshots: Sequence[Snapshot]) -> None:
    for snapshot in reversed(snapshots):
        if snapshot.has_changed():
            snapshot.put_back()


# ---- What changes as a whole ----


class OfArray(Snapshot):
    def read(self) -> Any:
        return self.target.copy()

    def has_changed(self) -> bool:
        return bool(self.target.tobytes() != self.original.tobytes())

    def put_back(self) -> None:
        self.target[...] = self.original


class OfSet(Snapshot):
    def read(self) -> set[Any]:
        return set(self.target)

    def has_changed(self) -> bool:
        return bool(self.read() != self.original)

    def put_back(self) -> None:
        set.clear(self.target)
        set.update(self.target, self.original)


# ---- What changes key by key ----


class Keyed(Snapshot):
    """It is read as a dict."""

    has_attributes = False  # rather than items

    @abstractmethod
    def write(self, key: Any, value: Any) -> None: ...

    def changes(self, since: dict[Any, Any]) -> dict[Any, Any]:
        """The values that are not the objects which they were, as they are now."""
        now = self.read()
        keys = (key for key in since | now if now.get(key, MISSING) is not since.get(key, MISSING))
        return {key: now.get(key, MISSING) for key in keys}

    def is_reordered(self) -> bool:
        """Whether writing the changes alone would leave the keys in another order."""
        return False

    def has_changed(self) -> bool:
        return bool(self.changes(self.original)) or self.is_reordered()

    def put_back(self) -> None:
        for key in self.changes(self.original):
            self.write(key, self.original.get(key, MISSING))


class OfList(Keyed):
    def read(self) -> dict[int, Any]:
        return dict(enumerate(list.__iter__(self.target)))

    def write(self, key: int, value: Any) -> None:
        list.__setitem__(self.target, key, value)

    def put_back(self) -> None:
        list.__setitem__(self.target, slice(None), self.original.values())


class OfDict(Keyed):
    @property
    def _base(self) -> Any:
        return OrderedDict if issubclass(type(self.target), OrderedDict) else dict

    def read(self) -> dict[Any, Any]:
        return dict(self._base.items(self.target))

    def write(self, key: Any, value: Any) -> None:
        if value is MISSING:
            self._base.__delitem__(self.target, key)
        else:
            self._base.__setitem__(self.target, key, value)

    def is_reordered(self) -> bool:
        return list(self.read())[: len(self.original)] != list(self.original)

    def put_back(self) -> None:
        if self.is_reordered():
            self._base.clear(self.target)
        super().put_back()


class OfAttributes(Keyed):
    """Some that are in no dict, as those of slots and of a closure's cell."""

    has_attributes = True

    def __init__(self, target: Any, names: Collection[str]) -> None:
        self._names = names
        super().__init__(target)

    def read(self) -> dict[str, Any]:
        return {name: x for name in self._names if (x := self._get(name)) is not MISSING}

    def _get(self, name: str) -> Any:
        try:
            return object.__getattribute__(self.target, name)
        except (AttributeError, ValueError):  # the second is from an empty cell
            return MISSING

    def write(self, key: str, value: Any) -> None:
        if value is MISSING:
            object.__delattr__(self.target, key)
        else:
            object.__setattr__(self.target, key, value)


class OfNamespace(Keyed):
    """A class, or a module's dict. Only `names` count, since other threads may write the rest."""

    def __init__(self, target: Any, names: Collection[str]) -> None:
        self.has_attributes, self._names = isinstance(target, type), names
        super().__init__(target)

    def read(self) -> dict[str, Any]:
        return dict((vars(self.target) if self.has_attributes else self.target).copy())

    def changes(self, since: dict[Any, Any]) -> dict[Any, Any]:
        return {key: x for key, x in super().changes(since).items() if key in self._names}

    def write(self, key: str, value: Any) -> None:
        if value is MISSING:
            (type.__delattr__ if self.has_attributes else dict.__delitem__)(self.target, key)
        else:
            (type.__setattr__ if self.has_attributes else dict.__setitem__)(self.target, key, value)
