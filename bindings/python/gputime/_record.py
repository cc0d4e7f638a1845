"""What dataclasses would give, which take longer to import than the whole package may."""


class Record:
    """Read-only fields: the annotated names, with the class's own values as defaults."""

    def __init__(self, **values: object) -> None:
        for kind in reversed(type(self).__mro__[:-1]):
            for name in kind.__annotations__:
                vars(self)[name] = values[name] if name in values else getattr(kind, name)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} is read-only")

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"
