"""The secrets that a plan takes from the host, and the credentials that it must keep out of a run."""

import os
from collections.abc import Iterable

from fairstep.paths import PACKAGE
from fairstep.planning.plan import Plan
from fairstep.planning.shell import inherited_variables
from fairstep.records.model import Case
from fairstep.records.privacy.credentials import credentials_in, credentials_in_file
from fairstep.records.privacy.seals import sealed
from fairstep.suite.hiding import SuiteFile
from fairstep.suite.schema import Suite
from fairstep.suite.scripts import OWN
from fairstep.suite.task import Task

_LONG_WORD = 8


def with_secrets(plan: Plan, suite: Suite, file: SuiteFile) -> Plan:
    """Raises InputError if one is missing, unless nothing is left to run."""
    missing = [name for name in suite.secrets if not os.environ.get(name)]
    is_packed = plan.destination.kind == "pack"  # Then they are taken from the host that measures.
    if missing and (plan.preparations() or (plan.due() and not is_packed)):
        problem = f"{missing[0]} is not set on this machine, or is empty. Set it first: export {missing[0]}=..."
        others = f" The same goes for {', '.join(missing[1:])}." if missing[1:] else ""
        raise file.error(["secrets", suite.secrets.index(missing[0])], problem + others)
    secrets = {name: os.environ.get(name, "") for name in suite.secrets if is_packed or name not in missing}
    in_code = _in_code(planned.task for planned in plan.cases.values())
    inherited = inherited_variables() if any(name.lower() == OWN for name in plan.software) else {}
    # A password that is a short word would be given away by the gaps that it left in a command.
    of_the_shell = (value for value in credentials_in(inherited) if not (value.isalpha() and len(value) < _LONG_WORD))
    credentials = [*file.credentials, *in_code, *of_the_shell]
    return plan.model_copy(update={"secrets": secrets, "credentials": credentials, "inherited": inherited})


def public_case(case: Case, file: SuiteFile) -> Case:
    return Case.model_validate(file.scrubber.data(case.model_dump()))


def sealed_identity(identity: object, case: Case, task: Task, file: SuiteFile) -> object:
    """A credential that changes has its case measured again, since it may be a setting that only looks like one."""
    hidden = _in_code([task])
    if public_case(case, file) != case:
        hidden.append(case.model_dump_json())
    return sealed(identity, hidden)


def _in_code(tasks: Iterable[Task]) -> list[str]:
    files = dict.fromkeys(file for task in tasks for file in task.all_code_files if not file.is_relative_to(PACKAGE))
    return [found for file in files for found in credentials_in_file(file)]
