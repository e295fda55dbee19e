/* Loads, prepares and runs each Program on stdin, and answers with how far it came. Their code only returns.
 *
 * Linked with --wrap=onert_reserve, which stands in for the kernels: it writes conditions, counts and guard words,
 * and it ends loops that would go on for ever.
 */
#include "loader.h"

enum { MOST_BUFFERS_IN_A_CALL = 400, ROOM = 1 << 16 };
static unsigned reserved, seed;

uint8_t *__real_onert_reserve(Buffer *buffer, uint64_t size, size_t kept_bytes);

uint8_t *__wrap_onert_reserve(Buffer *buffer, uint64_t size, size_t kept_bytes) {
    if (++reserved > MOST_BUFFERS_IN_A_CALL) FAIL("the loop goes on");
    uint8_t *data = __real_onert_reserve(buffer, size, kept_bytes);
    uint8_t value = rand_r(&seed) % 3;
    for (size_t at = 0; at < size && at < 1024; at += ALIGNMENT) data[at] = value;
    return data;
}

static NNFW_STATUS run(nnfw_session *session) {
    static uint8_t input[ROOM], output[ROOM];
    nnfw_tensorinfo info = {0};
    nnfw_quantization quantization;
    uint32_t inputs, outputs, index;
    nnfw_input_size(session, &inputs);
    nnfw_output_size(session, &outputs);
    nnfw_input_tensorindex(session, "x", &index);
    for (index = 0; index < inputs; index++) {
        nnfw_input_quantization(session, index, &quantization);
        if (nnfw_input_tensorinfo(session, index, &info) == NNFW_STATUS_ERROR) continue;
        for (int axis = 0; axis < info.rank; axis++)
            if (info.dims[axis] < 0) info.dims[axis] = rand_r(&seed) % 9;
        nnfw_set_input_tensorinfo(session, index, &info);
        nnfw_set_input(session, index, info.dtype, input, sizeof input);
    }
    for (index = 0; index < outputs; index++) {
        nnfw_output_tensorinfo(session, index, &info);
        nnfw_set_output(session, index, info.dtype, output, sizeof output);
    }
    input[0] = rand_r(&seed) % 4;
    reserved = 0;
    return nnfw_run(session);
}

static char outcome(nnfw_session *session, const void *program, size_t size) {
    reserved = 0;
    if (nnfw_load_model_from_memory(session, program, size)) return 'l';
    nnfw_set_threads(session, 1 + rand_r(&seed) % 2);
    if (nnfw_prepare(session)) return nnfw_prepare(session) ? 'p' : 'r';
    int has_run = !run(session) + !run(session);
    nnfw_reset_state(session);
    nnfw_set_signature_run(session, "read");
    return has_run + !run(session) ? 'f' : 'r';
}

int main(void) {
    uint32_t header[2]; /* the case's number, and its bytes */
    while (fread(header, sizeof header, 1, stdin)) {
        void *program = aligned_alloc(ALIGNMENT, header[1]);
        nnfw_session *session;
        if (!fread(program, header[1], 1, stdin) || nnfw_create_session(&session)) return 1;
        seed = header[0];
        char letter = outcome(session, program, header[1]);
        if (letter != 'f' && !*nnfw_last_error(session)) return 1;
        nnfw_close_session(session);
        free(program);
        if (write(STDOUT_FILENO, &letter, 1) != 1) return 1;
    }
    return 0;
}
