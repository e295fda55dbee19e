/* Runs a package once, and prints where each output is largest.
 *
 *     run_package PACKAGE [FILE...]
 *
 * Each file holds the raw bytes of an input. An input without one is zeros, and a dynamic extent is 1.
 */
#include <stdio.h>
#include <stdlib.h>

#include "nnfw.h"

static nnfw_session *session;

static void stop(const char *subject, const char *problem) {
    fprintf(stderr, "%s: %s\n", subject, problem);
    exit(1);
}

static void check(NNFW_STATUS status) {
    if (status != NNFW_STATUS_NO_ERROR) stop("error", nnfw_last_error(session));
}

static size_t elements_of(const nnfw_tensorinfo *info) {
    size_t count = 1;
    for (int axis = 0; axis < info->rank; axis++) count *= info->dims[axis] < 0 ? 1 : info->dims[axis];
    return count;
}

static size_t bytes_of(const nnfw_tensorinfo *info) {
    static const size_t element_bytes[] = {4, 4, 1, 1, 1, 8, 1, 2}; /* by NNFW_TYPE */
    return elements_of(info) * element_bytes[info->dtype];
}

static void *zeros(size_t bytes) {
    void *buffer = calloc(bytes + 1, 1);
    if (!buffer) stop("error", "there is not enough memory");
    return buffer;
}

static void set_input(uint32_t index, const char *path) {
    nnfw_tensorinfo info;
    check(nnfw_input_tensorinfo(session, index, &info));
    size_t bytes = bytes_of(&info);
    void *buffer = zeros(bytes);
    if (path) {
        FILE *file = fopen(path, "rb");
        if (!file) stop(path, "it cannot be opened");
        if (fread(buffer, 1, bytes + 1, file) != bytes) stop(path, "its size is not the input's");
        fclose(file);
    }
    check(nnfw_set_input(session, index, info.dtype, buffer, bytes));
}

static double element(NNFW_TYPE type, const void *buffer, size_t at) {
    switch (type) {
    case NNFW_TYPE_TENSOR_FLOAT32: return ((const float *)buffer)[at];
    case NNFW_TYPE_TENSOR_INT32: return ((const int32_t *)buffer)[at];
    case NNFW_TYPE_TENSOR_INT64: return ((const int64_t *)buffer)[at];
    case NNFW_TYPE_TENSOR_QUANT8_ASYMM_SIGNED: return ((const int8_t *)buffer)[at];
    case NNFW_TYPE_TENSOR_QUANT16_SYMM_SIGNED: return ((const int16_t *)buffer)[at];
    default: return ((const uint8_t *)buffer)[at];
    }
}

static void print_largest(uint32_t index, const void *buffer) {
    nnfw_tensorinfo info;
    nnfw_quantization quantization;
    check(nnfw_output_tensorinfo(session, index, &info));
    check(nnfw_output_quantization(session, index, &quantization));
    size_t best = 0;
    for (size_t at = 1; at < elements_of(&info); at++)
        if (element(info.dtype, buffer, at) > element(info.dtype, buffer, best)) best = at;
    if (!elements_of(&info)) return;
    double value = element(info.dtype, buffer, best);
    if (quantization.count == 1) value = (value - quantization.zero_points[0]) * quantization.scales[0];
    printf("output %u: %g at %zu\n", (unsigned)index, value, best);
}

int main(int argc, char **argv) {
    if (argc < 2) stop("usage", "run_package PACKAGE [FILE...]");
    uint32_t inputs, outputs;
    nnfw_tensorinfo info;
    check(nnfw_create_session(&session));
    check(nnfw_load_model_from_file(session, argv[1]));
    check(nnfw_input_size(session, &inputs));
    check(nnfw_output_size(session, &outputs));
    for (uint32_t index = 0; index < inputs; index++) {
        check(nnfw_input_tensorinfo(session, index, &info));
        for (int axis = 0; axis < info.rank; axis++)
            if (info.dims[axis] < 0) info.dims[axis] = 1;
        check(nnfw_set_input_tensorinfo(session, index, &info));
    }
    check(nnfw_prepare(session));

    for (uint32_t index = 0; index < inputs; index++) set_input(index, 2 + (int)index < argc ? argv[2 + index] : NULL);
    void **results = zeros(outputs * sizeof(void *));
    for (uint32_t index = 0; index < outputs; index++) {
        check(nnfw_output_tensorinfo(session, index, &info));
        results[index] = zeros(bytes_of(&info));
        check(nnfw_set_output(session, index, info.dtype, results[index], bytes_of(&info)));
    }
    check(nnfw_run(session));

    for (uint32_t index = 0; index < outputs; index++) print_largest(index, results[index]);
    return nnfw_close_session(session);
}
