"""What the first page, summary.md and the terminal say: the answer, its table, what was trained, and the cautions."""

from collections.abc import Sequence
from dataclasses import replace

from fairstep.analysis.answers.finishes import finish_of
from fairstep.analysis.answers.points import rankings
from fairstep.analysis.answers.standings import standings
from fairstep.report.abridging import Limits, abridged
from fairstep.report.answers import overview, sizes
from fairstep.report.answers.commits import are_of_commits, of_commits
from fairstep.report.answers.rankings import of_standing
from fairstep.report.answers.table import Row, arm_rows, columns_of, leader_row, projection_notes, speed_notes
from fairstep.report.answers.target_table import target_note, target_rows, with_target_columns
from fairstep.report.answers.targets import of_finish
from fairstep.report.answers.tunings import in_a_line
from fairstep.report.answers.wording import Statement, Wording
from fairstep.report.formats import counted, isolated, listing, sentences
from fairstep.report.text.names import Names
from fairstep.report.text.reasons import chart_of
from fairstep.report.text.trained import in_brief, what_was_trained

LONGEST_NAME = 36
_MOST_CARDS, _MOST_ROWS, _MOST_ARMS = 2, 8, 10
_ROOM_FOR_NAMES = 600
_MOST_LINES = 2
_MOST_MACHINES = 3
_A_GRID = "To compare the values of a parameter with each other, list them in a `grid` under `arms`."


class Front:
    def __init__(self, wording: Wording) -> None:
        results, self.names = wording.results, wording.names
        verdicts = {claim.comparison: claim.verdict for claim in results.claims}
        found = standings(results.measurements, verdicts, self.names.is_repeated)
        sweeps = rankings(found, results.unsound)
        titled = list(zip(self.names.workloads([standing.first for standing in found]), found, strict=True))
        to_targets = {claim.comparison: claim.verdict for claim in results.target_claims}
        finishes = [finish_of(standing, to_targets) for standing in found]
        self.finishes = [(title, finish) for (title, _), finish in zip(titled, finishes, strict=True) if finish]
        untargeted = [pair for pair, finish in zip(titled, finishes, strict=True) if not finish]
        further: list[tuple[str, Statement]] = []
        workloads = list(dict.fromkeys(isolated(standing.first.log.case.workload) for standing in found))
        title = workloads[0] if len(workloads) == 1 else counted(len(found), "workload")
        if self.finishes:  # Nothing is then ranked across workloads, since that would go by the time of a step.
            cards = [(name, replace(of_finish(one, wording), example=one.standing)) for name, one in self.finishes]
            if len(self.finishes) > 1 == len({one.standing.first.log.case.workload for _, one in self.finishes}):
                cards[0] = cards[0][0], replace(cards[0][1], advice=sentences(cards[0][1].advice, _A_GRID))
            cards += [(name, replace(of_standing(one, wording), example=one)) for name, one in untargeted]
            self.cards, further = (cards, []) if len(cards) <= _MOST_CARDS else (cards[:1], cards[1:])
        elif said := of_commits(titled, wording) if are_of_commits(found) else None:
            self.cards = [(title, said)]
        elif len(found) <= _MOST_CARDS and not sweeps:
            self.cards = [(title, replace(of_standing(one, wording), example=one)) for title, one in titled]
        elif len(workloads) == len(sweeps) == 1:
            self.cards = [(title, overview.of_sweep(found, sweeps[0], wording))]
        else:
            self.cards = [(title, overview.of_workloads(found, sweeps, wording))]
        self.has_titles = len(self.cards) + len(further) > 1
        """Whether a card has to say which workload it is of."""
        chief = [(title, one) for title, one in titled if any(said.example is one for _, said in self.cards)]

        self.by_arm = len(found) == 1 or (len(found) <= _MOST_CARDS and sum(len(s.arms) for s in found) <= _MOST_ARMS)
        """Otherwise there is a row for each workload."""
        self.by_arm |= bool(self.finishes)
        if self.by_arm:
            self.rows = [row for title, finish in self.finishes for row in target_rows(title, finish, wording)]
            self.rows += [row for title, standing in untargeted for row in arm_rows(title, standing, wording)]
        else:
            self.rows = [leader_row(title, standing, wording) for title, standing in titled]
        most = _room(self.rows, self.by_arm, self.names)
        limits = Limits(most, most, most)
        named = set() if self.by_arm else {title for title, _ in chief}
        self.table = abridged(
            self.rows, lambda row: self.by_arm and row.workload, lambda row: row.is_bad or row.workload in named, limits
        )
        self.is_grouped = self.by_arm and len(found) > 1
        self.columns = columns_of(self.rows, self.by_arm, wording)
        self.has_intervals = any(m.timing.step_ms.low for row in self.rows if (m := row.measurement) and m.ok)
        self.speed_notes = speed_notes(self.rows)
        if self.finishes:
            self.columns = with_target_columns(self.columns)
            self.speed_notes = [target_note([finish for _, finish in self.finishes]), *self.speed_notes[:1]]
        self.projection_notes = projection_notes(self.rows, wording)

        has_a_card_each = len(found) <= _MOST_CARDS and not sweeps and not are_of_commits(found)
        told = {m for standing in found for m in standing.arms} if has_a_card_each else set()
        untold = (search for search in results.searches_that_ran if search.chosen not in told)
        further += [(self.names.case_of(one.chosen), in_a_line(one, wording)) for one in untold]
        lines = further + ([] if self.finishes else sizes.crossovers(wording)) + sizes.kernels(wording)
        self.lines = lines[: _MOST_LINES + max(0, _MOST_ROWS - len(self.rows))]
        """Further targets, tunings, crossovers and microbenchmarks, in a sentence each."""
        self.more_lines = len(lines) - len(self.lines)
        self.chart = chart_of(*chief[0], len(found) > 1) if len(chief) == 1 and not self.finishes else None
        described = (what_was_trained([m for m in standing.arms if m.ok], self.names) for _, standing in chief)
        self.trained = list(dict.fromkeys(" ".join(sentences) for sentences in described if sentences))
        self.trained_heading = (
            "What was measured" if any(s.first.log.case.task != "train" for _, s in chief) else "What was trained"
        )
        if 0 < len(chief) < len(found):
            self.trained_heading += f", in {chief[0][0]}"
        self.cautions = wording.cautions.besides([finding for _, said in self.cards for finding in said.told])
        self.byline = _byline(wording)
        self.brief = in_brief(*chief[0], self.names) if len(found) == 1 and chief else None
        """What was trained and on what, in one line."""
        is_measured = any(
            claim.verdict != "unfair" and claim.comparison.both("takes_turns") for claim in results.claims
        )
        self.reach = "With another model, batch size or machine, the answer may be different." if is_measured else None


def _room(rows: Sequence[Row], by_arm: bool, names: Names) -> int:
    """Long names make tall rows."""
    most = _MOST_ARMS if by_arm else _MOST_ROWS
    sides = (row.claim.comparison.sides if row.claim else [row.measurement] for row in rows[:most])
    return most // 2 if sum(len(names.arm(m)) for own in sides for m in own if m) > _ROOM_FOR_NAMES else most


def _byline(wording: Wording) -> str:
    runs = wording.results.runs
    attempts = [(run, sitting.attempt) for run in runs for log in run.cases for sitting in log.sittings]
    if not attempts:
        is_imported = any(m.ok for m in wording.results.measurements)
        return "Read from other tools' logs" if is_imported else "Nothing has been measured yet"
    days = sorted({attempt.started[:10] for _, attempt in attempts})
    when = f"on {days[0]}" if len(days) == 1 else f"from {days[0]} to {days[-1]}"
    machines = {
        wording.names.host(run): " (a virtual machine)" if attempt.host.virtual else "" for run, attempt in attempts
    }
    each = listing([f"one {name}{remark}" for name, remark in machines.items()])
    return f"Measured {when}, on {each if len(machines) <= _MOST_MACHINES else f'{len(machines)} machines'}"
