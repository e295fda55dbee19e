/* Running a graph's steps, and what If, While and Loop mean.
 *
 * A graph's results lie in its own buffers, which its next run overwrites. So a step copies what a graph gives it.
 */
#include "loader.h"

static int64_t scalar(const Step *step, const Tensor *tensor) {
    if (tensor->bytes != tensor->element_bytes) FAIL("%s: a condition or a count must be one value", step->name);
    return onert_integer_at(tensor, 0);
}

/* A later value may be an earlier one's old self, so the old ones stay as they are. */
static void carry(const Step *loop, Tensor *values, const Tensor *results, size_t count) {
    for (size_t at = 0; at < count; at++) {
        Buffer *spare = &loop->kept[at][values[at].data == loop->kept[at][0].data];
        values[at] = results[at].data == values[at].data ? results[at] : onert_copy_in(spare, results[at]);
    }
}

static void run_if(Program *program, Step *step) {
    Graph *branch = step->graphs[!scalar(step, &step->given[0])];
    const Tensor *results = onert_run_graph(program, branch, step->given + 1, false);
    for (size_t at = 0; at < step->outputs.count; at++)
        step->results[at] = onert_copy_in(step->kept[at], results[step->wanted.at ? step->wanted.at[at] : (int64_t)at]);
}

static void run_while(Program *program, Step *step) {
    Tensor *values = memcpy(step->results, step->given, step->inputs.count * sizeof(Tensor));
    while (scalar(step, onert_run_graph(program, step->graphs[0], values, false)))
        carry(step, values, onert_run_graph(program, step->graphs[1], values, false), step->outputs.count);
}

static void push(const Step *loop, size_t output, const Tensor *row, int64_t pass) {
    Tensor *stack = &loop->results[output];
    size_t shape_bytes = row->rank * sizeof(int64_t);
    if (pass == 0) {
        require(row->rank < MAX_RANK, "a rank above 16");
        *stack = (Tensor){.element_bytes = row->element_bytes, .is_padded = true, .rank = row->rank + 1};
        memcpy(stack->dims + 1, row->dims, shape_bytes);
    }
    bool is_alike = stack->rank == row->rank + 1 && stack->element_bytes == row->element_bytes;
    if (!is_alike || memcmp(stack->dims + 1, row->dims, shape_bytes))
        FAIL("%s: the values that are stacked must have the same shape in each pass", loop->name);
    uint8_t *data = onert_reserve(loop->kept[output], (uint64_t)stack->bytes + row->bytes, stack->bytes);
    copy_bytes(data + stack->bytes, row->data, row->bytes);
    stack->data = data;
    stack->bytes += row->bytes;
    stack->dims[0]++;
}

static void run_loop(Program *program, Step *step) {
    static const uint8_t yes = 1;
    size_t carried = step->carried, outputs = step->outputs.count;
    int64_t pass = 0, most = scalar(step, &step->given[0]);
    Tensor condition = step->given[1], *values = step->given + 2;
    step->given[0] = (Tensor){.data = (uint8_t *)&pass, .bytes = sizeof pass, .element_bytes = sizeof pass};
    step->given[1] = (Tensor){.data = &yes, .bytes = 1, .element_bytes = 1};
    memcpy(step->results + carried, step->empty_stacks, (outputs - carried) * sizeof(Tensor));
    for (; pass < most && scalar(step, &condition); pass++) {
        const Tensor *results = onert_run_graph(program, step->graphs[0], step->given, false);
        condition = *results++;
        for (size_t at = carried; at < outputs; at++) push(step, at, &results[at], pass);
        carry(step, values, results, carried);
    }
    memcpy(step->results, values, carried * sizeof(Tensor));
}

static bool follows_from_shapes(const Step *step) {
    for (size_t at = 0; at < step->inputs.count; at++)
        if (step->given[at].rank == UNKNOWN) return false;
    return step->kind == STAGE && !step->steering.count;
}

static void run_step(Program *program, Step *step, bool is_dry) {
    if (is_dry && !follows_from_shapes(step)) {
        for (size_t at = 0; at < step->outputs.count; at++) step->results[at].rank = UNKNOWN;
        return;
    }
    switch (step->kind) {
    case IF: run_if(program, step); break;
    case WHILE: run_while(program, step); break;
    case LOOP: run_loop(program, step); break;
    default: onert_run_stage(program, step, is_dry);
    }
}

const Tensor *onert_run_graph(Program *program, Graph *graph, const Tensor *inputs, bool is_dry) {
    Tensor *values = graph->values;
    for (size_t at = 0; at < graph->inputs.count; at++) values[graph->inputs.at[at]] = inputs[at];
    for (size_t at = 0; at < graph->constant_count; at++)
        values[graph->constants[at].value] = graph->constants[at].tensor;
    for (Step *step = graph->steps; step < graph->steps + graph->step_count; step++) {
        for (size_t at = 0; at < step->inputs.count; at++) step->given[at] = values[step->inputs.at[at]];
        run_step(program, step, is_dry);
        for (size_t at = 0; at < step->outputs.count; at++) values[step->outputs.at[at]] = step->results[at];
    }
    for (size_t at = 0; at < graph->outputs.count; at++) graph->results[at] = values[graph->outputs.at[at]];
    return graph->results;
}
