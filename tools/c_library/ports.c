/* Between the caller's types, shapes and buffers and a signature's tensors. */
#include "loader.h"

static const char *const DTYPES[] = { /* by NNFW_TYPE */
    "float32", "int32", "uint8", "bool", "uint8", "int64", "int8", "int16"};

static int type_of(const Port *port) {
    if (!strcmp(port->dtype, "uint8") && !port->quantization.count) return NNFW_TYPE_TENSOR_UINT8;
    for (size_t type = 0; type < COUNT_OF(DTYPES); type++)
        if (!strcmp(port->dtype, DTYPES[type])) return type;
    return UNKNOWN;
}

static bool is_known(const Tensor *tensor) {
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->dims[axis] == UNKNOWN) return false;
    return tensor->rank != UNKNOWN;
}

/* A shape of unknown rank shows as one unknown extent. */
void onert_describe(const Port *port, nnfw_tensorinfo *info) {
    Tensor tensor = port->tensor.rank == UNKNOWN ? (Tensor){.rank = 1, .dims = {UNKNOWN}} : port->tensor;
    *info = (nnfw_tensorinfo){.dtype = type_of(port), .rank = tensor.rank};
    for (int axis = 0; axis < tensor.rank; axis++) {
        if (axis == NNFW_MAX_RANK || tensor.dims[axis] > INT32_MAX)
            FAIL("the shape of '%s' does not fit an nnfw_tensorinfo; reshape it in the model", port->name);
        info->dims[axis] = tensor.dims[axis];
    }
    if (type_of(port) == UNKNOWN)
        onert_fail(NNFW_STATUS_UNSUPPORTED_DATA_TYPE,
                   "'%s' holds %s, which has no NNFW_TYPE; pass its bytes as any type", port->name, port->dtype);
}

void onert_resize(Port *port, const nnfw_tensorinfo *info) {
    if (info->rank < 0 || info->rank > NNFW_MAX_RANK) FAIL("a rank must be from 0 to 6, not %d", (int)info->rank);
    const Tensor *declared = &port->declared;
    Tensor tensor = {.element_bytes = declared->element_bytes, .rank = info->rank};
    bool fits = declared->rank == UNKNOWN || declared->rank == tensor.rank;
    for (int axis = 0; axis < tensor.rank; axis++) {
        bool is_dynamic = declared->rank == UNKNOWN || declared->dims[axis] == UNKNOWN;
        tensor.dims[axis] = info->dims[axis];
        fits &= is_dynamic ? tensor.dims[axis] >= 0 : tensor.dims[axis] == declared->dims[axis];
    }
    if (!fits) {
        char taken[128] = "", asked[128] = "";
        onert_append_shape(taken, sizeof taken, declared);
        onert_append_shape(asked, sizeof asked, &tensor);
        FAIL("input '%s' has the shape %s, and cannot take %s; give a size for each -1, or compile the model again "
             "with --shape_prepare", port->name, taken, asked);
    }
    onert_count_bytes(&tensor);
    port->tensor = tensor;
}

/* Nothing is converted, so another type would be misread. */
void onert_set_buffer(Port *port, NNFW_TYPE type, const void *buffer, size_t length) {
    if (!buffer && length) FAIL("the buffer for '%s' is null, but its length is not 0", port->name);
    if (type_of(port) != UNKNOWN && ((size_t)type >= COUNT_OF(DTYPES) || strcmp(DTYPES[type], port->dtype)))
        onert_fail(NNFW_STATUS_UNSUPPORTED_DATA_TYPE, "'%s' holds %s; pass the type that its tensorinfo gives",
                   port->name, port->dtype);
    port->buffer = (Area){(uint8_t *)buffer, length};
}

/* Sets memory aside and finds the outputs' shapes, as far as the inputs' are known. */
void onert_bind(Program *program, Signature *signature) {
    for (size_t at = 0; at < signature->inputs.count; at++) {
        Tensor *input = &signature->inputs.at[at].tensor;
        if (is_known(input)) onert_count_bytes(input);
        signature->given[at] = is_known(input) ? *input : (Tensor){.rank = UNKNOWN};
    }
    const Tensor *results = onert_run_graph(program, signature->graph, signature->given, true);
    for (size_t at = 0; at < signature->outputs.count; at++) {
        Port *output = &signature->outputs.at[at];
        output->is_settled = results[at].rank != UNKNOWN;
        output->tensor = output->is_settled ? results[at] : output->declared;
    }
    signature->is_bound = true;
}

static void require_room(const Port *port, NNFW_STATUS if_short, const char *side) {
    if (port->buffer.size < port->tensor.bytes)
        onert_fail(port->buffer.data ? if_short : NNFW_STATUS_ERROR,
                   "%s '%s' needs %zu bytes, but has %zu; give it a buffer with nnfw_set_%s", side, port->name,
                   port->tensor.bytes, port->buffer.size, side);
}

/* What can be refused before the run is, so that the state stays as it was. */
void onert_gather_inputs(Program *program, Signature *signature) {
    if (!signature->is_bound) onert_bind(program, signature);
    for (size_t at = 0; at < signature->inputs.count; at++) {
        const Port *input = &signature->inputs.at[at];
        if (signature->given[at].rank == UNKNOWN)
            FAIL("input '%s' has a dynamic shape; set it with nnfw_set_input_tensorinfo", input->name);
        require_room(input, NNFW_STATUS_ERROR, "input");
        signature->given[at].data = input->buffer.data;
    }
    for (size_t at = 0; at < signature->outputs.count; at++)
        if (signature->outputs.at[at].is_settled)
            require_room(&signature->outputs.at[at], NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE, "output");
}

/* All shapes are told, even if a buffer is too short. An output may be an input, whose buffer another output has. */
void onert_deliver_outputs(Signature *signature) {
    Port *outputs = signature->outputs.at, *end = outputs + signature->outputs.count;
    const Tensor *result = signature->graph->results;
    for (Port *output = outputs; output < end; output++, result++)
        output->tensor = result->is_padded ? *result : onert_copy_in(&output->spare, *result);
    for (Port *output = outputs; output < end; output++)
        require_room(output, NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE, "output");
    for (Port *output = outputs; output < end; output++)
        copy_bytes(output->buffer.data, output->tensor.data, output->tensor.bytes);
}
