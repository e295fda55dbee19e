/* Running a stage: choosing the plan that serves its inputs, giving that memory, and launching it. */
#include "loader.h"

int64_t onert_integer_at(const Tensor *tensor, size_t index) {
    size_t bytes = tensor->element_bytes;
    require(bytes <= sizeof(int64_t), "dtype");
    const uint8_t *element = tensor->data + index * bytes;
    int64_t value = element[bytes - 1] & 0x80 ? -1 : 0;
    memcpy(&value, element, bytes);
    return value;
}

static size_t elements_of(const Tensor *tensor) { return tensor->bytes / tensor->element_bytes; }

static bool suits(const Plan *plan, const Step *stage) {
    uint64_t count = 0;
    for (size_t at = 0; at < stage->inputs.count; at++) {
        if (stage->given[at].rank != plan->ranks.at[at]) return false;
        count += stage->given[at].rank;
    }
    for (size_t at = 0; at < stage->steering.count; at++) count += elements_of(&stage->given[stage->steering.at[at]]);
    return count == plan->number_count;
}

/* The extents of all inputs come first, and then the values that steer. */
static int64_t number_at(const Step *stage, size_t position) {
    for (const Tensor *input = stage->given; input < stage->given + stage->inputs.count; input++) {
        if (position < (size_t)input->rank) return input->dims[position];
        position -= input->rank;
    }
    for (const int64_t *at = stage->steering.at;; at++) {
        const Tensor *input = &stage->given[*at];
        if (position < elements_of(input)) return onert_integer_at(input, position);
        position -= elements_of(input);
    }
}

static bool add_terms(const Instruction *sum, const int64_t *computed, int64_t *result) {
    *result = 0;
    for (const Integers *term = sum->terms; term < sum->terms + sum->term_count; term++) {
        int64_t product = term->at[0];
        for (size_t at = 1; at < term->count; at++)
            if (__builtin_mul_overflow(product, computed[term->at[at]], &product)) return false;
        if (__builtin_add_overflow(*result, product, result)) return false;
    }
    return true;
}

static bool divide_down(int64_t a, int64_t b, int64_t *result) {
    if (a == INT64_MIN && b == -1) return false;
    *result = b ? a / b - (a % b && (a < 0) != (b < 0)) : 0;
    return true;
}

/* False if a comparison fails or a number overflows. */
static bool compute(const Instruction *instruction, const Step *stage, const int64_t *computed, int64_t *result) {
    if (instruction->operator == SIZE) return *result = number_at(stage, instruction->a), true;
    if (instruction->operator == SUM) return add_terms(instruction, computed, result);
    int64_t a = computed[instruction->a], b = computed[instruction->b];
    switch (instruction->operator) {
    case MIN: return *result = a < b ? a : b, true;
    case MAX: return *result = a < b ? b : a, true;
    case DIVIDE: return divide_down(a, b, result);
    case EQUAL: return a == b;
    case UNEQUAL: return a != b;
    case BELOW: return a < b;
    default: return a >= b;
    }
}

static bool measure(Plan *plan, const Step *stage) {
    for (size_t at = 0; at < plan->instruction_count; at++)
        if (!compute(&plan->instructions[at], stage, plan->computed, &plan->computed[at])) return false;
    for (size_t at = 0; at < plan->results.count; at++) plan->measures[at] = plan->computed[plan->results.at[at]];
    return true;
}

static Plan *measured_plan(const Step *stage) {
    for (Plan *plan = stage->plans; plan < stage->plans + stage->plan_count; plan++)
        if (suits(plan, stage) && measure(plan, stage)) return plan;
    char shapes[256] = "";
    for (size_t at = 0; at < stage->inputs.count; at++) onert_append_shape(shapes, sizeof shapes, &stage->given[at]);
    FAIL("the package has no plan for tensors of the shapes %s; if the model takes these inputs, "
         "compile it again with their shapes in --shape_run or --shape_prepare", shapes);
}

static Tensor type_of(const Plan *plan, const End *end) {
    Tensor tensor = {.element_bytes = end->element_bytes, .rank = end->rank};
    memcpy(tensor.dims, plan->measures + end->shape, end->rank * sizeof(int64_t));
    onert_count_bytes(&tensor);
    return tensor;
}

/* What an earlier stage wrote is read where it lies, if the plan allows that. A caller's tensor is always copied. */
static bool is_handed_over(const Plan *plan, const End *end, const Tensor *input) {
    bool is_placed_well = input->is_padded && (uintptr_t)input->data % ALIGNMENT == 0 && end->offset == 0;
    return end->is_read && is_placed_well && plan->is_exchangeable[end->area - FIRST_BUFFER];
}

static void place_buffers(Plan *plan, const Step *stage) {
    Area *buffers = plan->areas + FIRST_BUFFER;
    memset(buffers, 0, plan->buffer_count * sizeof *buffers);
    for (size_t at = 0; at < stage->inputs.count; at++)
        if (is_handed_over(plan, &plan->inputs[at], &stage->given[at]))
            plan->areas[plan->inputs[at].area] = (Area){(uint8_t *)stage->given[at].data, stage->given[at].bytes};
    for (size_t at = 0; at < plan->buffer_count; at++)
        if (!buffers[at].data)
            buffers[at] = (Area){onert_reserve(&stage->buffers[at], plan->measures[at], 0), plan->measures[at]};
    plan->areas[REGISTERS] = (Area){onert_reserve(&plan->registers, plan->register_bytes, 0), plan->register_bytes};
}

static void write_inputs(const Plan *plan, const Step *stage) {
    for (size_t at = 0; at < stage->inputs.count; at++) {
        const End *end = &plan->inputs[at];
        const Tensor *input = &stage->given[at];
        if (!end->is_read) continue;
        require(type_of(plan, end).bytes == input->bytes, "an input's size");
        uint8_t *place = (uint8_t *)onert_inside(plan->areas[end->area], end->offset, input->bytes);
        if (place != input->data && input->bytes) memmove(place, input->data, input->bytes);
    }
}

static Tensor output_of(const Plan *plan, const End *end, Buffer *spare) {
    Tensor tensor = type_of(plan, end);
    if (end->area != MEASURES) {
        tensor.data = onert_inside(plan->areas[end->area], end->offset, tensor.bytes);
        tensor.is_padded = end->area >= FIRST_BUFFER;
        return tensor;
    }
    size_t count = elements_of(&tensor), width = tensor.element_bytes;
    require(width <= sizeof(int64_t) && end->offset + count <= plan->results.count, "an output among the measures");
    uint8_t *data = onert_reserve(spare, tensor.bytes, 0);
    for (size_t at = 0; at < count; at++) memcpy(data + at * width, &plan->measures[end->offset + at], width);
    tensor.data = data;
    return tensor;
}

static void check_guards(const Plan *plan) {
    int64_t *registers = (int64_t *)plan->registers.data;
    if (!plan->guard_count || !registers[0]) return;
    uint64_t number = registers[0];
    registers[0] = registers[1] = 0; /* the status, and where to resume */
    require(number <= plan->guard_count, "guards");
    FAIL("%s", plan->guards[number - 1]);
}

void onert_run_stage(Program *program, Step *stage, bool is_dry) {
    Plan *plan = measured_plan(stage);
    place_buffers(plan, stage);
    for (size_t at = 0; at < stage->outputs.count; at++)
        stage->results[at] = output_of(plan, &plan->outputs[at], stage->kept[at]);
    const int64_t *measures = plan->measures + plan->launch_measures, *parameters = measures + 2;
    int64_t scratch = measures[0], shared = measures[1], most = INT64_MAX / (MAX_THREADS + 1);
    require(0 <= scratch && scratch <= most && 0 <= shared && shared <= most, "the size of the scratch");
    uint8_t *temporaries = onert_reserve(&program->temporaries, shared + scratch * (int64_t)program->pool.threads, 0);
    if (is_dry) return;
    write_inputs(plan, stage);
    for (size_t at = 0; at < plan->parameters.count; at++)
        memcpy(plan->registers.data + plan->parameters.at[at], &parameters[at], sizeof(int64_t));
    for (size_t at = 0; at < plan->launch_count; at++)
        onert_launch(&program->pool, &plan->launches[at], plan->areas, temporaries, shared, scratch);
    check_guards(plan);
}
