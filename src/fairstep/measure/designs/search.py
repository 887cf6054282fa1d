"""Which settings are fastest? Candidates race in small heats, and each heat has the leader so far.

The search only chooses. Another case then times its pick against the starting settings, on fresh trials.
"""

from fairstep.measure.designs import design
from fairstep.measure.experiment import Experiment
from fairstep.measure.search.compiling import Compiling
from fairstep.measure.search.field import Field
from fairstep.measure.search.options import options_of
from fairstep.measure.workers.errors import SkippedError
from fairstep.records.model import Arm, Places, changed
from fairstep.stats.racing.race import Race

_EXPLORING, _BEFORE_COMPILING = 0.7, 0.4
"""Of the budget. The rest goes on telling the best few apart."""
_LEAST_EACH_S, _TURNS_PER_OPENING = 0.2, 0.5


@design(order=10, of="search")
def find_the_fastest_settings(experiment: Experiment) -> None:
    for arm, _ in experiment.arms:
        _Search(experiment, arm).run()


class _Search:
    def __init__(self, experiment: Experiment, arm: Arm) -> None:
        assert arm.tune
        self._experiment, self._arm, self._tune = experiment, arm, arm.tune
        self._field = Field(experiment, arm)
        self._compiling = Compiling(experiment, self._field, arm.tune)

    def run(self) -> None:
        experiment, field = self._experiment, self._field
        if not field.tried:
            experiment.announce("trying the starting settings", self._left_s)
            field.race([self._tune.start], _LEAST_EACH_S, experiment.budget_s)
        while entered := self._next_heat(race := self._race()):
            experiment.searched = field.record(race.pick)
            experiment.save(experiment)
            fresh, is_cold = sum(one not in field.tried for one in entered), any(map(self._compiling.is_cold, entered))
            stage = f"trying {fresh} more" if fresh else f"racing the best {len(entered)}"
            experiment.announce(f"{'compiling' if is_cold else stage} ({len(field.tried)} tried so far)", self._left_s)
            # Nothing says how long a compilation will take, so one that nobody asked for is cut off.
            is_cut_off = is_cold and any(axis.key == "mode" and axis.is_auto for axis in self._tune.axes)
            field.race(entered, self._each_s * (1 if fresh else 2), experiment.budget_s, self._left_s * is_cut_off)
        experiment.searched = field.record(race.pick, self._left_out(race))
        experiment.stopped_by = "budget" if self._queue(race) else "target_error"
        if race.leader is None:
            experiment.drop(
                {self._arm.name: field.errors.get(self._tune.start) or SkippedError("None of its settings ran.")}
            )

    @property
    def _left_s(self) -> float:
        return max(0.0, self._experiment.budget_s - self._experiment.context.clock())

    @property
    def _each_s(self) -> float:
        return max(_LEAST_EACH_S, _TURNS_PER_OPENING * self._field.opening_s)

    @property
    def _options(self) -> list[list[int]]:
        ready = next((trial.ready for trial in self._field.trials_of(self._tune.start)), None)
        return options_of(self._arm, self._experiment.context.host, ready, list(self._field.tried.values()))

    def _race(self) -> Race:
        tried = list(self._field.tried.values())
        return Race(self._tune.axes, self._options, tried, self._field.ranking(), self._compiling.charges())

    def _next_heat(self, race: Race) -> list[Places]:
        """Empty once there is nothing left to learn, or no time.

        However short the budget is, one rival is tried, and the pick's losses are checked.
        """
        field, queue = self._field, self._queue(race)
        leaders = [] if race.leader is None else [race.leader]
        affordable = int(self._left_s / field.seat_s(race.leader, self._each_s))
        if len(field.tried) == 1 or race.unchecked() or (race.leader is None and self._left_s):
            affordable = max(affordable, 2)
        seats = min(affordable, max(2, field.seats(race.leader)))
        if cold := next(filter(self._compiling.is_cold, queue[: max(0, seats - 1)]), None):
            queue = [one for one in queue if one == cold or not self._compiling.is_cold(one)]
        return [*leaders, *queue][:seats] if queue and seats > 1 else []

    def _queue(self, race: Race) -> list[Places]:
        """All that is worth a seat, the most urgent first."""
        spent = 1 - self._left_s / self._experiment.budget_s
        is_exploring = spent < _EXPLORING or len(self._field.tried) == 1 or race.leader is None
        unseen = race.unseen(self._is_as_listed) if is_exploring else []
        # What an untried value is worth is not known, so nothing is built on the others until they have all run.
        building = [] if unseen else [*race.combined(), *race.simpler()]
        further = [*race.rest(), *([] if unseen else race.neighbours())] if is_exploring else []
        is_settled = not unseen and (not (building or further) or spent > _BEFORE_COMPILING)
        compiled = self._compiled(race.pick) if is_settled and race.leader is not None else []
        rivals = [] if unseen else race.rivals()
        queue = dict.fromkeys([*race.unchecked(), *unseen, *compiled, *building, *further, *rivals])
        return [one for one in queue if self._may_run(one, race)]

    def _is_as_listed(self, places: Places) -> bool:
        """`auto` compiles last, and only the best settings, since each compilation costs as much as many heats."""
        chosen = zip(self._tune.axes, places, strict=True)
        return not (self._compiling.compiles(places) and any(axis.key == "mode" and axis.is_auto for axis, _ in chosen))

    def _compiled(self, pick: Places) -> list[Places]:
        """The pick in each compiled mode that has not been tried at all."""
        tried = {pair for places in self._field.tried for pair in enumerate(places)}
        modes = (
            (number, at)
            for number, axis in enumerate(self._tune.axes)
            if axis.key == "mode"
            for at in self._options[number]
        )
        found = (changed(pick, *mode) for mode in modes if mode not in tried)
        return [places for places in found if not self._is_as_listed(places)]

    def _may_run(self, places: Places, race: Race) -> bool:
        if self._is_as_listed(places) or not self._compiling.is_cold(places):
            return True
        return race.leader is not None and not self._compiling.objection(race.leader, self._left_s)

    def _left_out(self, race: Race) -> list[str]:
        said = []
        if untried := {*race.rest(), *race.unseen(self._is_as_listed)}:
            said.append(f"The budget ran out with {len(untried):,} of the combinations still untried.")
        if race.leader is not None and self._compiled(race.pick) and not self._compiling.cold_s:
            said += filter(None, [self._compiling.objection(race.leader, 0.0)])
        return said
