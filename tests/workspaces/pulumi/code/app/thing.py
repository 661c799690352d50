"""A resource that stands for nothing. A change of `value` updates it, and one of `place` replaces it."""

from typing import Any

from pulumi import Output, dynamic

Props = dict[str, Any]


class Things(dynamic.ResourceProvider):
    def create(self, props: Props) -> dynamic.CreateResult:
        return dynamic.CreateResult("id", {**props, "made": "yes"})

    def diff(self, _id: str, olds: Props, news: Props) -> dynamic.DiffResult:
        changed = [name for name in ("value", "place") if olds.get(name) != news.get(name)]
        return dynamic.DiffResult(changes=bool(changed), replaces=[name for name in changed if name == "place"])

    def update(self, _id: str, _olds: Props, news: Props) -> dynamic.UpdateResult:
        return dynamic.UpdateResult({**news, "made": "yes"})


class Thing(dynamic.Resource):
    made: Output[str]
    """Unknown in a preview that creates or updates it."""

    def __init__(self, name: str, **props: Any) -> None:
        super().__init__(Things(), name, {**props, "made": None})
