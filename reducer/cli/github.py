"""GitHub, through its program `gh` or through links."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from reducer.errors import ReduceError

REPOSITORY = r"(?P<repository>\w[\w.-]*/[\w.-]+?)"
SHORT_FORM = re.compile(rf"{REPOSITORY}(?:#(?P<number>[1-9]\d*))?", re.A)
URL = re.compile(
    rf"https?://(?:www\.)?(?P<host>\w[\w.-]*)/{REPOSITORY}"
    r"(?:/(?:issues|pull)/(?P<number>[1-9]\d*)(?:[/?#]\S*)?|\.git|(?:/issues(?:/new)?)?/?)",
    re.A,
)
GITHUB = "github.com"
GH_SECONDS = 120
MOST_DUPLICATES = 5
"""For each search: as many as someone will open."""
LINK_LIMIT = 8_000
"""GitHub refuses a request line of more than 8,191 bytes."""


@dataclass(frozen=True)
class Destination:
    repository: str
    number: str | None = None
    """None for a new issue."""
    host: str = GITHUB

    @classmethod
    def parse(cls, text: str) -> Destination:
        if match := SHORT_FORM.fullmatch(text) or URL.fullmatch(text):
            return cls(**match.groupdict())
        raise ReduceError(
            f"{text!r} names no place to post. Write OWNER/REPO for a new issue, "
            "OWNER/REPO#N for a comment, or the URL of either."
        )

    @property
    def url(self) -> str:
        issues = f"https://{self.host}/{self.repository}/issues"
        return f"{issues}/{self.number}" if self.number else issues

    def with_siblings(self, tracker: Mapping[str, Any]) -> list[Destination]:
        """Itself, and the other repositories in which a duplicate may have been filed."""
        known = [tracker.get("repository", ""), *tracker.get("also_searched", ())]
        others = [each for each in known if each.lower() != self.repository.lower()]
        is_known = self.host == GITHUB and len(others) < len(known)
        return [self, *map(Destination, filter(None, others))] if is_known else [self]


@dataclass(frozen=True)
class Duplicate:
    number: int
    title: str
    state: str
    url: str


@dataclass(frozen=True)
class Gh:
    program: str

    @classmethod
    def find(cls) -> Gh | None:
        program = shutil.which("gh")
        return cls(program) if program else None

    def similar(self, place: Destination, searches: Sequence[Sequence[str]]) -> list[Duplicate]:
        """Open and closed issues that hold every phrase of one of `searches`."""
        fields = list(Duplicate.__dataclass_fields__)
        found: list[Duplicate] = []
        for phrases in searches:
            words = ["list", "--state", "all", "--search", _query(phrases)]
            words += ["--limit", str(MOST_DUPLICATES), "--json", ",".join(fields)]
            answer = self._issue(words, place, "search")
            try:
                found += [Duplicate(*(each[key] for key in fields)) for each in json.loads(answer)]
            except (ValueError, KeyError, TypeError):
                raise ReduceError(f"gh answered a search with {answer[:200]!r}.") from None
        return list(dict.fromkeys(found))

    def create(self, place: Destination, title: str, body: str) -> str:
        """Returns the issue's address."""
        return self._post(["create", "--title", title], place, body)

    def comment(self, place: Destination, body: str) -> str:
        """Returns the comment's address."""
        return self._post(["comment", str(place.number)], place, body)

    def _post(self, words: list[str], place: Destination, body: str) -> str:
        lines = self._issue(words, place, "post to", body).split()
        return lines[-1] if lines else place.url

    def _issue(self, words: list[str], place: Destination, verb: str, body: str = "") -> str:
        argv = [self.program, "issue", *words, "--repo", f"{place.host}/{place.repository}"]
        if words[0] != "list":
            argv += ["--body-file", "-"]
        try:
            done = subprocess.run(
                argv,
                input=body,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=GH_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise ReduceError(
                f"gh gave no answer in {GH_SECONDS} s. Look at {place.url} before you try again."
            ) from None
        except OSError as error:
            raise ReduceError(
                f"Cannot run {self.program}: {error.strerror}. Install it again."
            ) from None
        if done.returncode:
            raise ReduceError(
                f"gh could not {verb} {place.url}: {done.stderr.strip()[-500:]}\n"
                "Check that address, and your login with `gh auth status`."
            )
        return done.stdout


def _query(phrases: Sequence[str]) -> str:
    """In quotes, no word of a compiler's is taken for a qualifier or an operator."""
    return " ".join('"{}"'.format(re.sub(r'["\\]', " ", each)) for each in phrases)


def search_link(places: Sequence[Destination], phrases: Sequence[str]) -> str:
    """The places are on one host."""
    repositories = " ".join(f"repo:{each.repository}" for each in places)
    query = urlencode({"q": f"{repositories} {_query(phrases)}", "type": "issues"})
    return f"https://{places[0].host}/search?{query}"


def form_link(
    place: Destination, title: str, body: str, tracker: Mapping[str, Any]
) -> tuple[str, bool]:
    """A link to the form for a new issue, and whether it fills in the body."""
    form, fields = {"title": title}, {"body": body}
    if tracker.get("template") and tracker["repository"].lower() == place.repository.lower():
        form["template"] = tracker["template"]
        fields = _fields(body, dict(tracker["ids"])) if tracker["ids"] else {}
    link = f"{place.url}/new?{urlencode(form | fields)}"
    if fields and len(link) <= LINK_LIMIT:
        return link, True
    return f"{place.url}/new?{urlencode(form)}", False


def _fields(body: str, ids: Mapping[str, str]) -> dict[str, str]:
    """The text under each heading, by the id of its field."""
    headings = "|".join(map(re.escape, ids))
    before, *parts = re.split(rf"^### ({headings})$", body, flags=re.M)
    fields = dict.fromkeys(ids.values(), "")
    for heading, text in [(next(iter(ids)), before), *zip(parts[::2], parts[1::2], strict=True)]:
        fields[ids[heading]] = f"{fields[ids[heading]]}\n{text}".strip()
    return fields
