"""The work of one night: triage, then reductions."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace

from oracles import signatures
from oracles.results import INPUTS_FILE
from reducer.corpus import budget
from reducer.corpus.cases import CorpusCase, measured, with_recipe
from reducer.corpus.dispatch import Dispatcher
from reducer.corpus.folder import CorpusFolder
from reducer.corpus.groups import Failure, Group, group
from reducer.corpus.history import History
from reducer.corpus.records import CASE_MARK, ReductionRecord, Triage
from reducer.corpus.states import Sighting
from reducer.corpus.succession import carried_over
from reducer.corpus.tasks import Failed, OutOfTime, ReductionDone, Refused, Reply, Task, Triaged
from reducer.engine.judging.target import Target

PENDING = Triage("pending", "The night ended before it was run to the end.")
MOST_FAILED_MEMBERS = 3


class Night:
    def __init__(
        self,
        cases: Sequence[CorpusCase],
        history: History,
        folder: CorpusFolder,
        dispatcher: Dispatcher,
        every_case: bool,
    ) -> None:
        self._cases, self._history, self._folder = cases, history, folder
        self._dispatcher, self._every_case = dispatcher, every_case
        self._stored = folder.with_issues(history.knowledge())
        self.known = self._stored
        """What earlier nights knew, in the terms of tonight's signatures."""
        self.reductions = {
            key: each
            for key, each in history.reductions().items()
            if each.status != "reduced" or folder.result(key)  # Its files may have been deleted.
        }
        self._verdicts: dict[str, Triage] = {}
        self._repros: dict[str, tuple[CorpusCase, ReductionRecord]] = {}
        """By the key of a case: its repro from an earlier compiler."""
        self._open_bugs: dict[str, Target] = {}
        """By the key of a case or a repro: what it last showed."""
        self._waiting: deque[CorpusCase] = deque()
        self._cut_off: dict[str, tuple[CorpusCase, float]] = {}
        """The cases whose triage ran out of time, and how long they had."""
        self._had_turn: set[str] = set()
        self._set_aside: set[str] = set()
        self._group_of: dict[str, Group] = {}

    def run(self) -> None:
        runnable = [case for case in self._cases if case.recipe]
        self._find_repros(runnable)
        self._find_open_bugs(runnable)
        self._triage([*runnable, *(repro for repro, _ in self._repros.values())])
        self._reduce(self._leads(), [case for case, _ in self._cut_off.values()])
        # A case whose triage needed a second try may have opened a group.
        self._reduce([each for each in self._leads() if each.case.key not in self._had_turn])
        if self._every_case:
            self._reduce([each for each in self._all() if each.case.key not in self._had_turn])

    def has_work_left(self) -> bool:
        wanted = self._all() if self._every_case else self._leads()
        return not all(map(self._is_settled, wanted)) or any(
            PENDING in (each.verdict, each.repro) for each in self.sightings()
        )

    def sightings(self) -> list[Sighting]:
        return [Sighting(each, self._verdict(each), self._repro(each)) for each in self._cases]

    def groups(self) -> list[Group]:
        failures = [
            Failure(case, verdict, self.reduction(case))
            for case in self._cases
            if (verdict := self._verdict(case)).signature
        ]
        self.known = carried_over(self._stored, failures)
        return group(failures, self.known)

    def reduction(self, case: CorpusCase) -> ReductionRecord | None:
        """Its own, or an earlier compiler's if that repro still shows what the case shows."""
        if (own := self.reductions.get(case.key)) or not (repro := self._repro(case)):
            return own
        shown, wanted = repro.signature, self._verdict(case).signature
        holds = shown and (
            not wanted or shown.stable == wanted.stable or signatures.covers(shown, wanted)
        )
        return self._repros[case.key][1] if holds else None

    def used_keys(self) -> set[str]:
        keys = {case.key for case in self._cases}
        return keys.union(*((case.key, its.key) for case, its in self._repros.values()))

    def _verdict(self, case: CorpusCase) -> Triage:
        return case.obstacle or self._verdicts.get(case.key, PENDING)

    def _repro(self, case: CorpusCase) -> Triage | None:
        return self._verdict(self._repros[case.key][0]) if case.key in self._repros else None

    def _find_repros(self, cases: Iterable[CorpusCase]) -> None:
        finished = [each for each in self.reductions.values() if each.status == "reduced"]
        latest = {each.lineage: each for each in finished}
        for case in cases:
            if case.key in self.reductions or not (earlier := latest.get(case.lineage)):
                continue
            result, first = self._folder.result(earlier.key), self._history.verdict(earlier.key)
            file = self._folder.reduction(earlier.key) / (result.reduced if result else "")
            assert case.recipe is not None
            variant = case.recipe.variants[first.variant if first else 0]
            if not file.is_file() or variant.names_files:
                continue
            repro, inputs = measured(f"the repro of {case.name}", file), file.with_name(INPUTS_FILE)
            recipe = replace(
                case.recipe,
                variants=(replace(variant, source=None),),
                inputs=inputs if inputs.is_file() else None,
            )
            self._repros[case.key] = with_recipe(repro, recipe), earlier

    def _find_open_bugs(self, cases: Iterable[CorpusCase]) -> None:
        bugs = (bug for bug in self._stored.bugs.values() if bug.failing)
        by_content = {member.content: bug for bug in bugs for member in bug.members}
        for case in cases:
            if not (bug := by_content.get(case.content)):
                continue
            keys, rate = [case.key], bug.rate
            if case.key in self._repros:
                repro, earlier = self._repros[case.key]
                keys.append(repro.key)
                # A reduction makes many more runs than a triage, and so notices more.
                if result := self._folder.result(earlier.key):
                    rate = min(rate, result.failure_rate or 1.0)
            target = Target(bug.signature, rate=rate, hits_needed=2 if rate < 1 else 1)
            self._open_bugs |= dict.fromkeys(keys, target)

    def _triage(self, cases: Iterable[CorpusCase]) -> None:
        unknown = []
        for key, case in {case.key: case for case in cases}.items():
            verdict = self._history.verdict(key)
            if verdict and (verdict.rules == signatures.VERSION or verdict.status == "passes"):
                self._verdicts[key] = verdict
            else:
                unknown.append(case)
        # Small ones first, so that a short night gets through as many as it can. Within a size
        # class, those of one compiler stay together, which keeps its toolchain warm.
        unknown.sort(
            key=lambda case: (case.size.bit_length() // 4, case.recipe and case.recipe.compiler.key)
        )
        if unknown:
            self._dispatcher.say(f"Running {len(unknown)} programs that have no verdict yet.")
        self._drain(unknown)

    def _all(self) -> list[Failure]:
        return [each for its in self.groups() for each in its.failures]

    def _leads(self) -> list[Failure]:
        """For each group without a finished reduction, the member to work on."""
        groups = self.groups()
        self._group_of = {each.case.key: its for its in groups for each in its.failures}
        return [lead for its in groups if (lead := self._lead(its))]

    def _lead(self, its: Group) -> Failure | None:
        members = {each.case.key: each for each in reversed(its.failures)}
        now = [replace(each, reduction=self.reduction(each.case)) for each in members.values()]
        untried = [each for each in now if not self._is_settled(each)]
        if any(each.reduction and each.reduction.status == "reduced" for each in now):
            return None
        if len(now) - len(untried) >= MOST_FAILED_MEMBERS:
            return None
        return min(untried, key=lambda each: (not each.reduction, each.cost), default=None)

    def _is_settled(self, failure: Failure) -> bool:
        is_over = failure.reduction is not None and failure.reduction.status != "unfinished"
        return is_over or failure.case.key in self._set_aside

    def _reduce(self, failures: Sequence[Failure], untriaged: Sequence[CorpusCase] = ()) -> None:
        """Those that have had the least time go first, so none is starved night after night."""
        open_ones = sorted(
            (each for each in failures if not self._is_settled(each)),
            key=lambda each: (each.reduction.seconds if each.reduction else 0, each.cost),
        )
        self._drain([*{each.case.key: each.case for each in open_ones}.values(), *untriaged])

    def _drain(self, cases: Iterable[CorpusCase]) -> None:
        self._waiting = deque(cases)
        self._dispatcher.drain(self._waiting, self._task, self._receive)

    def _task(self, case: CorpusCase, waiting: int, running: int) -> Task | None:
        assert case.recipe is not None
        left, slots = self._dispatcher.left, max(self._dispatcher.executor.slots, 1)
        verdict, seconds = self._verdicts.get(case.key), None
        if verdict is None:
            if left is not None and case.key in self._cut_off:
                seconds = budget.fair(left, slots, waiting)
                if seconds <= self._cut_off[case.key][1]:
                    return None
            elif left is not None:
                seconds = budget.for_triage(left, slots, waiting)
            return Task(case.path, case.recipe, seconds, earlier_bug=self._open_bugs.get(case.key))
        if left is not None:
            if case.key in self._had_turn and left < budget.least_turn(verdict.seconds):
                return None
            seconds = budget.for_reduction(left, slots, waiting, verdict.seconds)
        if case.key not in self.reductions:
            self._save(ReductionRecord(case.key, case.lineage))
        self._dispatcher.say(f"{case.name}: reducing.")
        jobs = self._dispatcher.executor.jobs(waiting + running)
        folder = self._folder.reduction(case.key)
        return Task(case.path, case.recipe, seconds, folder, verdict, jobs)

    def _receive(self, case: CorpusCase, task: Task, reply: Reply, seconds: float) -> None:
        if task.folder:
            news = self._receive_reduction(case, task, reply, seconds)
        else:
            news = self._receive_triage(case, reply, seconds)
        line = " ".join(news.replace(CASE_MARK, "it").split())
        self._dispatcher.say(f"{case.name}: {line:.240}")

    def _receive_triage(self, case: CorpusCase, reply: Reply, seconds: float) -> str:
        if isinstance(reply, Triaged):
            verdict = reply.verdict
        elif isinstance(reply, Failed | Refused):
            verdict = Triage("error", reply.message)
        else:
            self._cut_off[case.key] = case, seconds
            return "out of time."
        earlier = self._history.verdict(case.key)
        formerly = (earlier.signature or earlier.formerly) if earlier else None
        verdict = replace(verdict, rules=signatures.VERSION, formerly=formerly)
        self._verdicts[case.key] = verdict
        if isinstance(reply, Triaged) or (isinstance(reply, Failed) and reply.lasting):
            self._history.save_verdict(case.key, verdict)
        detail = verdict.signature.stable if verdict.signature else verdict.message
        return f"{verdict.status}: {detail}" if detail else f"{verdict.status}."

    def _receive_reduction(self, case: CorpusCase, task: Task, reply: Reply, seconds: float) -> str:
        self._had_turn.add(case.key)
        earlier = self.reductions[case.key]
        reduction = replace(earlier, seconds=earlier.seconds + seconds, message="")
        if isinstance(reply, ReductionDone):
            self._save(replace(reduction, status="reduced", shape=reply.shape))
            return "reduced."
        if isinstance(reply, OutOfTime):
            self._save(reduction)
            if task.seconds is not None:
                self._waiting.append(case)
            return "its turn is over."
        assert isinstance(reply, Failed | Refused)
        if isinstance(reply, Failed) and reply.lasting:
            reduction = replace(reduction, status="failed")
        self._save(replace(reduction, message=reply.message))
        self._set_aside.add(case.key)
        # With --all, the next member gets its turn anyway.
        if not self._every_case and (successor := self._lead(self._group_of[case.key])):
            self._waiting.append(successor.case)
        return f"cannot be reduced: {reply.message}"

    def _save(self, reduction: ReductionRecord) -> None:
        self.reductions[reduction.key] = reduction
        self._history.save_reduction(reduction)
