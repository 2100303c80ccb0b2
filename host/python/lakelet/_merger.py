"""A merge that is stated clause by clause, as deltalake's `TableMerger` takes it."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Self

from lakelet._predicates import assignments
from lakelet.contract import CommitReport
from lakelet.errors import InvalidInputError, UnsupportedError

_NAME = r"""(?:\w+|"(?:[^"]|"")*"|`(?:[^`]|``)*`)"""
_TOKEN = re.compile(rf"'(?:[^']|'')*'|--.*|/\*[\s\S]*?\*/|\$\w+|({_NAME})((?:\s*\.\s*{_NAME})*)")
_SIDE = rf"[\s(]*(source|target)\s*\.\s*({_NAME})[\s)]*"
_EQUALITY = re.compile(rf"{_SIDE}(==?|IS\s+NOT\s+DISTINCT\s+FROM){_SIDE}(AND\b(?!\s*$)|$)", re.I)


def _unquoted(name: str) -> str:
    return name[1:-1].replace(2 * name[0], name[0]) if name[0] in '"`' else name


def _any(conditions: list[str]) -> str:
    return " OR ".join(f"({each}\n)" for each in conditions) or "false"


class Merger:
    """Of the clauses that fit a row, the first decides. Nothing happens until `execute`."""

    def __init__(
        self,
        run: Callable[[dict[str, Any]], CommitReport],
        predicate: str,
        source_alias: str | None,
        target_alias: str | None,
    ) -> None:
        aliases = [(source_alias or "source").lower(), (target_alias or "target").lower()]
        if aliases[0] == aliases[1]:
            raise InvalidInputError("the source and the target need different aliases")
        self._run, self._sides = run, dict(zip(aliases, ("source", "target"), strict=True))
        self._settings = self._matching(self._sql(predicate))
        self._deletes: list[str] = []
        self._inserts: list[str] = []
        self._missing: list[str] = []

    def _sql(self, text: str | None) -> str:
        """Gives the two sides the component's names."""

        def rename(token: re.Match[str]) -> str:
            side = token[2] and self._sides.get(_unquoted(token[1]).lower())
            return side + token[2] if side else token[0]

        return "true" if text is None else _TOKEN.sub(rename, text)

    @staticmethod
    def _matching(predicate: str) -> dict[str, Any]:
        columns, nulls, at = [], set(), 0
        while term := _EQUALITY.match(predicate, at):
            one, column, operator, other, same, _ = term.groups()
            if one == other or _unquoted(column).lower() != _unquoted(same).lower():
                break
            columns.append(_unquoted(column))
            nulls.add(not operator.startswith("="))
            at = term.end()
        if at < len(predicate) or len(nulls) != 1:
            raise UnsupportedError(
                "a merge matches on columns of the same name, as in `target.id = source.id AND "
                "target.day = source.day`, all by `=` or all by IS NOT DISTINCT FROM"
            )
        return {"on": columns, "match_nulls": nulls.pop()}

    def when_matched_update_all(self, predicate: str | None = None) -> Self:
        """Gives the stored row the source's columns."""
        if "update_if" in self._settings:
            raise UnsupportedError("a merge has one clause that updates; choose values with CASE")
        self._settings["update_if"] = self._sql(predicate)
        return self

    def when_matched_update(self, updates: Mapping[str, str], predicate: str | None = None) -> Self:
        """`updates` maps columns to SQL."""
        if not updates:
            raise InvalidInputError("`updates` names no column")
        columns = {self._sql(name).removeprefix("target."): sql for name, sql in updates.items()}
        self.when_matched_update_all(predicate)._settings["set"] = [
            self._sql(each) for each in assignments(columns)
        ]
        return self

    def when_matched_delete(self, predicate: str | None = None) -> Self:
        condition = self._sql(predicate)
        if updated := self._settings.get("update_if"):
            condition = f"({updated}\n) IS NOT TRUE AND ({condition}\n)"
        self._deletes.append(condition)
        return self

    def when_not_matched_insert_all(self, predicate: str | None = None) -> Self:
        self._inserts.append(self._sql(predicate))
        return self

    def when_not_matched_by_source_delete(self, predicate: str | None = None) -> Self:
        self._missing.append(self._sql(predicate))
        return self

    def execute(self) -> CommitReport:
        settings = {"update_if": "false", "insert_if": _any(self._inserts)} | self._settings
        if self._deletes:
            settings["delete_if"] = _any(self._deletes)
        if self._missing:
            settings |= {"delete_missing": True, "where": _any(self._missing)}
        return self._run(settings)
