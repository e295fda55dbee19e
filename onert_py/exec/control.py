"""What If, While and Loop mean, on executors. `name` is the operator's, for messages."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from onert_py.errors import ExecutionError
from onert_py.exec.execution import Execution, IExecutor
from onert_py.exec.stopping import raise_if_stopped
from onert_py.ir import Array

InOneLaunch = Callable[[Sequence[Array], Execution], list[Array] | None]
"""Makes all the passes of a loop that has at least one, or gives None."""


def holds(condition: Array, name: object) -> bool:
    if condition.size != 1:
        raise ExecutionError(f"{name}: the condition must be one value, but has the shape {list(condition.shape)}")
    return bool(condition.item())


def run_while(
    name: object, test: IExecutor, body: IExecutor, natively: InOneLaunch, execution: Execution, inputs: Sequence[Array]
) -> list[Array]:
    values = list(inputs)
    goes_on = holds(test.execute(execution, values)[0], name)
    if goes_on and (results := natively(values, execution)) is not None:
        return results
    while goes_on:
        raise_if_stopped(execution)
        values = body.execute(execution, values)
        goes_on = holds(test.execute(execution, values)[0], name)
    return values


def run_loop(
    name: object,
    body: IExecutor,
    carried: int,
    empty_stacks: Sequence[Array],
    natively: InOneLaunch,
    execution: Execution,
    inputs: Sequence[Array],
) -> list[Array]:
    trips, condition, *values = inputs
    steps: list[list[Array]] = []
    try:
        if trips.item() > 0 and holds(condition, name) and (outputs := natively(inputs, execution)) is not None:
            return outputs
        while len(steps) < trips.item() and holds(condition, name):
            raise_if_stopped(execution)
            condition, *results = body.execute(execution, [np.array(len(steps), np.int64), np.array(True), *values])
            values[:carried] = results[:carried]
            steps.append(results[carried:])
        return values[:carried] + ([np.stack(each) for each in zip(*steps)] if steps else list(empty_stacks))
    except ValueError as error:
        raise ExecutionError(f"{name}: {error}") from error
