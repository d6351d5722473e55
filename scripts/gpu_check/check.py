"""What a check is, and what can come of one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from gpu_check.runs import Outcome, Run

PASS, FAIL, NOT_RUN, MEASURED = "pass", "FAIL", "not run", "measured"

Verdict = tuple[bool | None, str]  # None where there is a figure and no target.


class NotProvokedError(Exception):
    """The runs never met the trouble that the check is about."""


@dataclass(frozen=True)
class Check:
    what: str
    runs: Sequence[Run]
    judge: Callable[..., Verdict]  # Takes the outcomes of `runs`.

    @property
    def title(self) -> str:
        return f"{self.runs[-1].name}: {self.what}"

    def result(self, outcomes: Mapping[str, Outcome]) -> tuple[str, str]:
        unreached = Outcome(not_run="not reached")
        needed = {run.name: outcomes.get(run.name, unreached) for run in self.runs}
        for name, outcome in needed.items():
            if outcome.failure:
                return FAIL, f"{name}: {outcome.failure}"
        for outcome in needed.values():
            if outcome.not_run:
                return NOT_RUN, outcome.not_run
        try:
            passed, detail = self.judge(*needed.values())
        except NotProvokedError as reason:
            return NOT_RUN, str(reason)
        except (LookupError, TypeError, ValueError, ArithmeticError) as error:
            # The other checks are worth their time on the GPU all the same.
            return FAIL, f"a figure is missing or unusable: {error!r}"
        return {True: PASS, False: FAIL, None: MEASURED}[passed], detail
