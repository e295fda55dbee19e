/* From the description to structures. All is checked here that does not depend on the sizes in a run. */
#include "json.h"

static const char *const OPERATOR_NAMES[OPERATORS] = {"size", "sum", "min", "max", "div", "==", "!=", "<", ">="};
static const char *const KIND_NAMES[KINDS] = {"stage", "if", "while", "loop"};

/* The graphs of one number of threads. Each is read when it is first called. */
typedef struct { Program *program; size_t count; Json *texts; Graph *graphs; } Reader;

static size_t size(Json number) { return integer(number, 0, PTRDIFF_MAX); }
static size_t index_below(Json number, size_t count) { return integer(number, 0, (int64_t)count - 1); }
static Integers indices_below(Json array, size_t count) { return integers(array, 0, (int64_t)count - 1); }

static int choice(Json word, const char *const *words, int count) {
    for (int at = 0; at < count; at++)
        if (is(word, words[at])) return at;
    onert_fail_as_invalid("an unknown word");
}

/* NumPy's names end in their bits. */
static size_t element_bytes(Json fields) {
    Json name = member(fields, "dtype");
    require(*name == '"', "dtype");
    size_t bytes = is(name, "bool") ? 1 : integer(name + 1 + strcspn(name + 1, "0123456789\""), 8, 128) / 8;
    require(!(bytes & (bytes - 1)), "dtype");
    return bytes;
}

static Tensor read_type(Json fields) {
    Json shape = optional(fields, "shape");
    Tensor tensor = {.element_bytes = element_bytes(fields), .rank = UNKNOWN};
    if (!shape) return tensor;
    require(length(shape) <= MAX_RANK, "a rank above 16");
    tensor.rank = length(shape);
    EACH(extent, axis, shape) tensor.dims[axis] = integer(extent, UNKNOWN, INT64_MAX);
    return tensor;
}

static Tensor read_fixed_type(Json fields) {
    Tensor tensor = read_type(fields);
    require(tensor.rank != UNKNOWN, "shape");
    onert_count_bytes(&tensor);
    return tensor;
}

static Tensor read_array(const Program *program, Json fields) {
    Tensor tensor = read_fixed_type(fields);
    Area area = program->areas[index_below(member(fields, "area"), REGISTERS)];
    tensor.data = onert_inside(area, size(member(fields, "offset")), tensor.bytes);
    return tensor;
}

static nnfw_quantization read_quantization(Json fields) {
    Json list = member(fields, "scales");
    Integers zero_points = integers(member(fields, "zero_points"), INT64_MIN, INT64_MAX);
    require(length(list) == zero_points.count, "quantization");
    float *scales = onert_allocate(zero_points.count, sizeof(float));
    EACH(scale, at, list) scales[at] = real(scale);
    int32_t axis = integer(member(fields, "axis"), INT32_MIN, INT32_MAX);
    return (nnfw_quantization){zero_points.count, axis, scales, zero_points.at};
}

static Ports read_ports(Json list) {
    Ports ports = {length(list), NULL};
    ALLOCATE(ports.at, ports.count);
    EACH(fields, at, list) {
        Port *port = &ports.at[at];
        port->name = string(member(fields, "name"));
        port->dtype = string(member(fields, "dtype"));
        port->tensor = port->declared = read_type(fields);
        if (optional(fields, "quantization")) port->quantization = read_quantization(member(fields, "quantization"));
    }
    return ports;
}

static void require_runnable(Json description) {
    const char *cure = "compile the model again with a --target that suits this machine";
    const char *architecture = string(member(description, "architecture"));
    if (strcmp(architecture, onert_architecture))
        FAIL("the package is compiled for %s, but this program runs on %s; %s", architecture, onert_architecture, cure);
    EACH(feature, at, member(description, "features"))
        if (!onert_has_feature(string(feature)))
            FAIL("the package needs %s, which this CPU lacks; %s", string(feature), cure);
    if (optional(description, "source"))
        FAIL("the package needs Python for the operators that onert-py compile left to the reference backend; "
             "compile a model without them, or leave them out with --outputs");
}

void onert_read_interface(Program *program) {
    Json description = after_space(program->description);
    require_runnable(description);
    Json signatures = member(description, "signatures"), variables = member(description, "variables");
    ALLOCATE(program->signatures, program->signature_count = length(signatures));
    require(program->signature_count, "signatures");
    EACH(fields, at, signatures) {
        Signature *signature = &program->signatures[at];
        signature->name = optional(fields, "name") ? string(member(fields, "name")) : NULL;
        signature->inputs = read_ports(member(fields, "inputs"));
        signature->outputs = read_ports(member(fields, "outputs"));
        ALLOCATE(signature->given, signature->inputs.count);
    }
    ALLOCATE(program->variables, program->variable_count = length(variables));
    EACH(name, at, variables) {
        Variable *variable = &program->variables[at];
        variable->name = string(name);
        variable->start = read_array(program, value_of(name));
        onert_reserve(&variable->buffer, variable->start.bytes, 0);
    }
}

static Instruction read_instruction(Json list, size_t position, size_t number_count) {
    Instruction instruction = {.operator = choice(item_at(list, 0), OPERATOR_NAMES, OPERATORS)};
    if (instruction.operator == SIZE) {
        instruction.a = index_below(item_at(list, 1), number_count);
    } else if (instruction.operator == SUM) {
        Integers *term = ALLOCATE(instruction.terms, instruction.term_count = length(list) - 1);
        for (Json item = next(first(list)); item; item = next(item), term++) {
            *term = integers(item, INT64_MIN, INT64_MAX);
            require(term->count, "a term");
            for (size_t at = 1; at < term->count; at++) require((uint64_t)term->at[at] < position, "a factor");
        }
    } else {
        instruction.a = index_below(item_at(list, 1), position);
        instruction.b = index_below(item_at(list, 2), position);
    }
    return instruction;
}

static End *read_ends(const Plan *plan, Json list, size_t count, bool are_inputs) {
    require(length(list) == count, "a plan's inputs or outputs");
    End *ends = onert_allocate(count, sizeof(End));
    EACH(fields, at, list) {
        if (are_inputs && *fields == 'n') continue;
        size_t area = index_below(member(fields, "area"), FIRST_BUFFER + plan->buffer_count);
        require(are_inputs ? area >= FIRST_BUFFER : area != REGISTERS, "area");
        require(!optional(fields, "strides"), "strides");
        Json shape = member(fields, "shape");
        size_t stop = index_below(item_at(shape, 1), plan->results.count + 1);
        size_t start = index_below(item_at(shape, 0), stop + 1);
        require(stop - start <= MAX_RANK, "a rank above 16");
        ends[at] = (End){true, area, size(member(fields, "offset")), element_bytes(fields), start, stop - start};
    }
    return ends;
}

static Launch read_launch(Program *program, const Plan *plan, Json fields) {
    Json table = member(fields, "table");
    Area area = program->areas[index_below(item_at(table, 0), REGISTERS)];
    Launch launch = {.table = onert_inside(area, size(item_at(table, 1)), sizeof(int64_t))};
    Integers regions = launch.regions = integers(member(fields, "regions"), 0, PTRDIFF_MAX);
    require(regions.count % 2 == 0, "regions");
    for (size_t at = 0; at < regions.count; at += 2) {
        size_t number = regions.at[at], offset = regions.at[at + 1];
        require(number < plan->area_count && number != MEASURES, "a region's area");
        require(number >= REGISTERS || offset <= program->areas[number].size, "a region's offset");
    }
    launch.rows = onert_allocate(FIXED_REGIONS + regions.count / 2, program->pool.threads * sizeof(int64_t));
    program->pool.is_needed |= *member(fields, "parallel") == 't';
    return launch;
}

static Area variable_named(const Program *program, Json text) {
    char *name = string(text);
    size_t at = 0;
    while (at < program->variable_count && strcmp(program->variables[at].name, name)) at++;
    require(at < program->variable_count, "a variable's name");
    onert_release(name);
    return (Area){program->variables[at].buffer.data, program->variables[at].start.bytes};
}

static void read_memory(const Program *program, Plan *plan, Json fields) {
    Json buffers = member(fields, "buffers"), variables = member(fields, "variables");
    ALLOCATE(plan->is_exchangeable, plan->buffer_count = length(buffers));
    require(plan->buffer_count <= plan->results.count, "buffers");
    EACH(flag, at, buffers) plan->is_exchangeable[at] = *flag == 't';
    ALLOCATE(plan->areas, plan->area_count = FIRST_BUFFER + plan->buffer_count + length(variables));
    memcpy(plan->areas, program->areas, sizeof program->areas);
    EACH(name, at, variables) plan->areas[FIRST_BUFFER + plan->buffer_count + at] = variable_named(program, name);
    plan->register_bytes = size(member(fields, "registers"));
    plan->parameters = integers(member(fields, "parameters"), 0, (int64_t)plan->register_bytes - 8);
    plan->launch_measures = size(member(fields, "launch_measures"));
    require(plan->launch_measures + 2 + plan->parameters.count == plan->results.count, "launch_measures");
}

static void read_plan(Program *program, const Step *stage, Plan *plan, Json fields) {
    plan->ranks = integers(member(fields, "ranks"), 0, MAX_RANK);
    require(plan->ranks.count == stage->inputs.count, "ranks");
    plan->number_count = size(member(fields, "numbers"));
    Json arithmetic = member(fields, "arithmetic");
    ALLOCATE(plan->instructions, plan->instruction_count = length(arithmetic));
    EACH(list, at, arithmetic) plan->instructions[at] = read_instruction(list, at, plan->number_count);
    ALLOCATE(plan->computed, plan->instruction_count);
    plan->results = indices_below(member(fields, "measures"), plan->instruction_count);
    ALLOCATE(plan->measures, plan->results.count);
    read_memory(program, plan, fields);
    plan->inputs = read_ends(plan, member(fields, "inputs"), stage->inputs.count, true);
    plan->outputs = read_ends(plan, member(fields, "outputs"), stage->outputs.count, false);
    Json guards = member(fields, "guards"), launches = member(fields, "launches");
    ALLOCATE(plan->guards, plan->guard_count = length(guards));
    require(!plan->guard_count || plan->register_bytes >= 2 * sizeof(int64_t), "guards");
    EACH(message, at, guards) plan->guards[at] = string(message);
    ALLOCATE(plan->launches, plan->launch_count = length(launches));
    EACH(launch, at, launches) plan->launches[at] = read_launch(program, plan, launch);
}

static void read_stage(Program *program, Step *stage, Json fields) {
    Json plans = member(fields, "plans");
    size_t most_buffers = 0;
    stage->steering = indices_below(member(fields, "steering"), stage->inputs.count);
    ALLOCATE(stage->plans, stage->plan_count = length(plans));
    EACH(plan, at, plans) {
        read_plan(program, stage, &stage->plans[at], plan);
        if (stage->plans[at].buffer_count > most_buffers) most_buffers = stage->plans[at].buffer_count;
    }
    ALLOCATE(stage->buffers, most_buffers);
}

static Graph *read_graph(Reader *reader, Json number, int depth);

static bool has_ends(const Graph *graph, size_t inputs, size_t outputs) {
    return graph->inputs.count == inputs && graph->outputs.count == outputs;
}

static void read_control(Reader *reader, Step *step, Json fields, int depth) {
    size_t inputs = step->inputs.count, outputs = step->outputs.count;
    Json graphs = member(fields, "graphs");
    Graph *one = step->graphs[0] = read_graph(reader, item_at(graphs, 0), depth);
    Graph *other = step->graphs[1] = step->kind == LOOP ? one : read_graph(reader, item_at(graphs, 1), depth);
    step->name = string(member(fields, "name"));
    if (step->kind == IF) {
        size_t all = one->outputs.count;
        Json wanted = optional(fields, "wanted");
        if (wanted) step->wanted = indices_below(wanted, all);
        require(inputs && has_ends(one, inputs - 1, all) && has_ends(other, inputs - 1, all), "an if's graphs");
        require(outputs == (wanted ? step->wanted.count : all), "an if's outputs");
    } else if (step->kind == WHILE) {
        require(outputs == inputs && has_ends(one, inputs, 1) && has_ends(other, inputs, inputs), "a while's graphs");
    } else {
        Json stacks = member(fields, "stacks");
        step->carried = size(member(fields, "carried"));
        require(2 + step->carried <= inputs && step->carried + length(stacks) == outputs, "a loop's values");
        require(has_ends(one, inputs, 1 + outputs), "a loop's graph");
        ALLOCATE(step->empty_stacks, length(stacks));
        EACH(stack, at, stacks) {
            step->empty_stacks[at] = read_fixed_type(stack);
            require(!step->empty_stacks[at].bytes, "stacks");
        }
    }
}

/* A value's element_bytes says, for now, that something writes it. */
static Integers read_values(Graph *graph, size_t count, Json list, bool are_written) {
    Integers values = indices_below(list, count);
    for (size_t at = 0; at < values.count; at++) {
        graph->values[values.at[at]].element_bytes |= are_written;
        require(graph->values[values.at[at]].element_bytes, "a value is read before it is written");
    }
    return values;
}

/* A graph that calls itself goes past the bound on depth. */
static Graph *read_graph(Reader *reader, Json number, int depth) {
    size_t position = index_below(number, reader->count);
    Graph *graph = &reader->graphs[position];
    Json fields = reader->texts[position];
    require(fields && depth + graph->height <= MAX_NESTING + 1, "a graph is missing, or nested too deeply");
    if (graph->height) return graph;
    size_t count = index_below(member(fields, "values"), after(fields) - fields); /* each is named in the text */
    ALLOCATE(graph->values, count);
    graph->inputs = read_values(graph, count, member(fields, "inputs"), true);
    Json constants = member(fields, "constants"), steps = member(fields, "steps");
    ALLOCATE(graph->constants, graph->constant_count = length(constants));
    EACH(constant, at, constants) {
        size_t value = graph->constants[at].value = index_below(member(constant, "value"), count);
        graph->values[value] = graph->constants[at].tensor = read_array(reader->program, constant);
    }
    int height = 1;
    ALLOCATE(graph->steps, graph->step_count = length(steps));
    EACH(described, at, steps) {
        Step *step = &graph->steps[at];
        step->kind = choice(member(described, "kind"), KIND_NAMES, KINDS);
        step->inputs = read_values(graph, count, member(described, "inputs"), false);
        step->outputs = read_values(graph, count, member(described, "outputs"), true);
        ALLOCATE(step->given, step->inputs.count);
        ALLOCATE(step->results, step->outputs.count);
        ALLOCATE(step->kept, step->outputs.count);
        if (step->kind == STAGE)
            read_stage(reader->program, step, described);
        else
            read_control(reader, step, described, depth + 1);
        for (int called = 0; called < 2 && step->kind != STAGE; called++)
            if (step->graphs[called]->height >= height) height = step->graphs[called]->height + 1;
    }
    graph->outputs = read_values(graph, count, member(fields, "outputs"), false);
    ALLOCATE(graph->results, graph->outputs.count);
    graph->height = height;
    return graph;
}

static Routine *routine(const Program *program, Json routines, const char *name) {
    size_t offset = index_below(member(routines, name), program->areas[CODE].size);
    require(offset % 4 == 0, name);
    return (Routine *)(uintptr_t)(program->areas[CODE].data + offset);
}

/* Returns the graphs for the largest number of threads within the limit. */
static Json read_pool(Program *program, Json description, size_t most_threads) {
    Pool *pool = &program->pool;
    Json routines = member(description, "routines"), graphs = NULL;
    pool->start = routine(program, routines, "start");
    pool->work = routine(program, routines, "work");
    pool->stop = routine(program, routines, "stop");
    pool->lead = routine(program, routines, "lead");
    onert_reserve(&pool->block, size(member(description, "pool")), 0);
    pool->threads = 0;
    EACH(key, at, member(description, "graphs")) {
        Json planned = value_of(key);
        size_t threads = integer(key + 1, 1, MAX_THREADS);
        if (pool->threads < threads && threads <= most_threads) pool->threads = threads, graphs = planned;
    }
    require(graphs, "no graphs for so few threads");
    return graphs;
}

void onert_read_graphs(Program *program, size_t most_threads) {
    Json description = after_space(program->description), graphs = read_pool(program, description, most_threads);
    Reader reader = {.program = program, .count = length(graphs)};
    ALLOCATE(reader.texts, reader.count);
    ALLOCATE(reader.graphs, reader.count);
    EACH(key, at, graphs) {
        Json text = value_of(key);
        reader.texts[index_below(key + 1, reader.count)] = text;
    }
    EACH(fields, at, member(description, "signatures")) {
        Signature *signature = &program->signatures[at];
        signature->graph = read_graph(&reader, member(fields, "graph"), 0);
        require(has_ends(signature->graph, signature->inputs.count, signature->outputs.count), "a signature's graph");
    }
}
