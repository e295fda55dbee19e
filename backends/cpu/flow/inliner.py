"""Joining the plans of a graph's layers, and of the graphs that it calls, into one. Undecided means that it cannot."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from onert_py.backends.cpu.flow.bodies import Body
from onert_py.backends.cpu.flow.pass_values import PassValues, Status, off_plan_if
from onert_py.backends.cpu.flow.patches import patch_plan
from onert_py.backends.cpu.flow.storage import Storage
from onert_py.backends.cpu.planning.copies import whole_copy
from onert_py.backends.cpu.runtime import plan as calls
from onert_py.backends.cpu.runtime.launch import Launch
from onert_py.backends.cpu.runtime.plan import Leave, Let, Plan, Ref, Task, Temporary, when
from onert_py.exec import NopFunction
from onert_py.ir import BOOL, INT64, Graph, Node, Operand, Tensor
from onert_py.ir.dims import MAX_EXTENT, Undecided, clamped, is_fixed, maximum, symbol
from onert_py.ir.graph import needed_for
from onert_py.ir.shapes import MAX_ENTRIES, Tensors
from onert_py.ops.control import If, Loop, While

FirstPass = Callable[[], Sequence[Tensor | None]]
"""Gives the values that a node's inputs have when it first runs, as far as they can be worked out."""
_STACK_BYTES = 16 << 10


class Inliner:
    def __init__(self, bodies: Mapping[Graph, Body], storage: Storage) -> None:
        self.bodies, self.storage, self.values = bodies, storage, PassValues()
        self.fuel = Operand(INT64)
        """How many passes to make before Python gets its turn."""
        self._fuel_left = _cell()
        self._sizes: dict[Temporary, list[int]] = {where: [0] for where in Temporary}
        storage.define(self.fuel, Tensor(INT64, ()))

    def plan(self, node: Node, first: FirstPass, passes: Operand | None) -> Plan:
        """Of the outermost loop. A Loop's stacks hold only some rows at a time, and `passes` gets their total."""
        self.storage.use(self.fuel)
        task: Task = [Let(self._fuel_left, Ref(self.fuel))]
        task += self._while(node, first) if isinstance(node.op, While) else self._loop(node, first, passes)
        self.storage.use(self.fuel)
        sizes = {where: maximum(*dict.fromkeys(sizes)) for where, sizes in self._sizes.items()}
        if self.values.vary(*sizes.values()):
            raise Undecided
        return Plan(task, sizes)

    def _graph(
        self, graph: Graph, arguments: Sequence[Operand], first: FirstPass, spent: Collection[Operand] = ()
    ) -> Task:
        """It may overwrite the arguments that are `spent`."""
        body = self.bodies[graph]
        task: Task = []
        for operand, argument in zip(graph.inputs, arguments):
            self.storage.alias(operand, argument)
        examples, own = cache(partial(_first_pass, body, first)), {*spent}
        for node in body.nodes:
            slices = body.flanks.get(node, [])
            for operand in dict.fromkeys(x for each in (*slices, node) for x in body.steering[each]):
                task += self._load(operand, examples)
            if node.op.subgraphs:
                task += self._call(node, partial(_values_of, examples, node.present_inputs))
            elif slices and (plan := patch_plan(node, slices, self.storage)):
                task += self._run(plan, body, node, slices[0].input(0), own)
            else:
                for each in (*slices, node):
                    task += self._node(each, body, own)
            own.update(node.outputs)
        return task

    def _node(self, node: Node, body: Body, own: Collection[Operand]) -> Task:
        storage = self.storage
        tensors = Tensors((x, storage.known[x]) for x in node.present_inputs)
        tensors.propagate([node], body.arithmetic)
        if not all(out in tensors for out in node.outputs):
            raise Undecided
        for out in node.outputs:
            tensor = tensors[out]
            storage.define(out, replace(tensor, shape=tuple(map(self.values.steady, tensor.shape))))
        if storage.known.has_values_of(node) or node not in body.functions:
            return self.values.checks()
        function = body.functions[node].specialize(storage.known)
        if isinstance(function, Launch):
            return self._run(function.plans[0], body, node, node.optional_input(0), own)
        if not isinstance(function, NopFunction):
            raise Undecided
        if node.op.keeps_values:
            storage.share(node.output, node.input(0))
        storage.use(*node.outputs)
        return self.values.checks()

    def _run(self, plan: Plan, body: Body, node: Node, source: Operand | None, own: Collection[Operand]) -> Task:
        storage, task = self.storage, plan.calls
        read = [x for x in body.read_by(node) if x in storage.stored]
        if plan.in_place is not None and source and self._is_free(source, body, node, own):
            storage.share(node.output, source)
            task = plan.in_place
        storage.use(*read, *node.outputs)
        for where, size in plan.sizes.items():
            self._sizes[where].append(size)
        if plan.guard:
            tripped = symbol(0, 1)
            task = [*task, Let(tripped, plan.guard.word, 4), *off_plan_if(tripped)]
        return self.values.checks() + task

    def _is_free(self, source: Operand, body: Body, node: Node, own: Collection[Operand]) -> bool:
        """Whether the node may overwrite it."""
        owner_of = self.storage.owner
        owner, others = owner_of(source), list(node.present_inputs)
        others = others[1:-1] if node in body.flanks else others[1:]
        is_stored = self.storage.known[source].values is None
        return is_stored and owner in own and all(owner_of(x) is not owner for x in (*others, *body.read_after(node)))

    def _load(self, operand: Operand, examples: Callable[[], Tensors]) -> Task:
        """Make symbols of an operand's values."""
        tensor = self.storage.known[operand]
        if tensor.values is not None:
            return []
        first = examples().get(operand)
        is_short = is_fixed(*tensor.shape) and tensor.size <= MAX_ENTRIES
        if not (first and first.values is not None and is_short and tensor.dtype.kind in "ib"):
            raise Undecided
        task: Task = []
        entries, size = [], tensor.dtype.itemsize
        for at, entry in enumerate(first.entries()):
            name = self.values.symbol(entry, *_limits(tensor))
            entries.append(clamped(name, -MAX_EXTENT, MAX_EXTENT))  # arithmetic on larger ones could overflow
            task.append(Let(name, Ref(operand, at * size), size))
            task += off_plan_if(maximum(name - entries[-1], entries[-1] - name))
        self.storage.use(operand)
        self.storage.known[operand] = Tensor.of_entries(tensor.element, tensor.shape, entries)
        return task

    def _scalar(self, operand: Operand) -> tuple[int, Task]:
        """Its one value, which decides no shape."""
        tensor = self.storage.known[operand]
        if tensor.size != 1:
            raise Undecided
        if tensor.values is not None:
            return tensor.entries()[0], []
        self.storage.use(operand)
        name = symbol(*_limits(tensor))
        return name, [Let(name, Ref(operand), tensor.dtype.itemsize)]

    def _call(self, node: Node, first: FirstPass) -> Task:
        if isinstance(node.op, If):
            return self._if(node, first)
        return self._while(node, first) if isinstance(node.op, While) else self._loop(node, first, None)

    def _if(self, node: Node, first: FirstPass) -> Task:
        assert isinstance(node.op, If)
        condition, task = self._scalar(node.input(0))

        def branch(graph: Graph) -> Task:
            calls = self._graph(graph, node.present_inputs[1:], lambda: first()[1:])
            return calls + self.storage.copy_at_once(graph.outputs, node.outputs)

        task += when(condition, partial(branch, node.op.then_branch))
        return task + when(1 - condition, partial(branch, node.op.else_branch))

    def _while(self, node: Node, first: FirstPass) -> Task:
        op = node.op
        assert isinstance(op, While)
        start, changing = self._carried(node.present_inputs, node.outputs, op.body.inputs, op.body.outputs)
        test = self._graph(op.condition, node.outputs, first)
        condition, load = self._scalar(op.condition.outputs[0])
        body = self._graph(op.body, node.outputs, first, changing)
        body += self.storage.copy_at_once(list(changing.values()), list(changing))
        self.storage.use(*node.outputs)
        return [*start, calls.While(body + self._burn_fuel(), test + load, condition)]

    def _loop(self, node: Node, first: FirstPass, passes: Operand | None) -> Task:
        op, storage = node.op, self.storage
        assert isinstance(op, Loop)
        graph, end = op.body, 2 + op.carried
        carried, stacks = node.outputs[: op.carried], node.outputs[op.carried :]
        if stacks and not passes:
            raise Undecided
        task, changing = self._carried(node.present_inputs[2:end], carried, graph.inputs[2:], graph.outputs[1:])
        trips, load_trips = self._scalar(node.input(0))
        starts, load_start = self._scalar(node.input(1))
        count, limit, number = _cell(), _cell(), self.values.symbol(0, 0, MAX_EXTENT)
        trips = clamped(trips, 0, MAX_EXTENT)
        task += *load_trips, *load_start, Let(count, 0), Let(limit, trips * starts)

        zero, true = Tensor.of_entries(INT64, (), [0]), Tensor.of_entries(BOOL, (), [1])
        arguments = [self._holding(number), Operand.constant(true.data), *carried, *node.present_inputs[end:]]
        body = self._graph(graph, arguments, lambda: [zero, true, *first()[2:]], changing)
        goes_on, load = self._scalar(graph.outputs[0])
        storing, is_full = self._stack(graph.outputs[end - 1 :], stacks, number)
        body += load + storing + storage.copy_at_once(list(changing.values()), list(changing))
        body += Let(count, number + 1), Let(limit, trips * goes_on)
        body += when(is_full, lambda: [Leave(Status.STACKS_FULL)]) + self._burn_fuel()
        storage.use(*node.present_inputs, *node.outputs)

        stop, made = _cell(), _cell()
        task.append(calls.While(body, [Let(number, count), Let(stop, limit)], stop - number))
        return [*task, Let(made, count), *storage.copy(self._holding(made), passes)] if passes else task

    def _holding(self, value: int) -> Operand:
        operand = Operand(INT64)
        self.storage.define(operand, Tensor.of_entries(INT64, (), [value]))
        return operand

    def _carried(
        self,
        initial: Sequence[Operand],
        carried: Sequence[Operand],
        before: Sequence[Operand],
        after: Sequence[Operand],
    ) -> tuple[Task, dict[Operand, Operand]]:
        """The calls that start them off; and those of them that a pass changes, each with its next value."""
        task, changing = [], {}
        for source, operand, old, new in zip(initial, carried, before, after):
            if new is old:
                self.storage.alias(operand, source)
            else:
                task += self.storage.copy(source, operand)
                changing[operand] = new
        return task, changing

    def _stack(self, rows: Sequence[Operand], stacks: Sequence[Operand], number: int) -> tuple[Task, int]:
        """With what is above 0 once the last row of the stacks has been written."""
        storage = self.storage
        task: Task = []
        if not stacks:
            return task, 0
        height = maximum(_STACK_BYTES // maximum(1, sum(storage.known[x].nbytes for x in rows)), 16)
        for row, stack in zip(rows, stacks):
            tensor = storage.known[row]
            if tensor.dtype.itemsize > 8:
                raise Undecided
            storage.define(stack, Tensor(stack.element, (height, *tensor.shape)))
            storage.steps.insert(0, [stack])
            storage.use(row)
            task += whole_copy(tensor, storage.ref(row), Ref(stack, number % height * tensor.nbytes), storage.machine)
        return task, number % height + 2 - height

    def _burn_fuel(self) -> Task:
        left = _cell()
        refuel: Task = [Leave(Status.OUT_OF_FUEL), Let(self._fuel_left, Ref(self.fuel))]
        return [Let(left, self._fuel_left), Let(self._fuel_left, left - 1), *when(2 - left, lambda: refuel)]


def _limits(tensor: Tensor) -> tuple[int, int]:
    return (0, 1) if tensor.element == BOOL else tensor.element.limits


def _cell() -> int:
    return symbol(0, MAX_EXTENT)


def _first_pass(body: Body, first: FirstPass) -> Tensors:
    examples = Tensors((operand, tensor) for operand, tensor in zip(body.graph.inputs, first()) if tensor)
    examples.propagate(needed_for((x for operands in body.steering.values() for x in operands), body.graph.nodes))
    return examples


def _values_of(examples: Callable[[], Tensors], operands: Sequence[Operand]) -> list[Tensor | None]:
    return [x.tensor if x.is_constant else examples().get(x) for x in operands]
