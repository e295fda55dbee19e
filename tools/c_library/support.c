/* Failures, memory, and the sizes of tensors. */
#include "loader.h"

#include <stdarg.h>

_Thread_local Call *onert_call;

void onert_fail(NNFW_STATUS status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(onert_call->message, sizeof onert_call->message, format, arguments);
    va_end(arguments);
    onert_call->status = status;
    longjmp(onert_call->start, 1);
}

void onert_fail_as_invalid(const char *what) {
    FAIL("the package's description is not valid (%s); compile the package again", what);
}

static _Noreturn void fail_for_memory(void) {
    onert_fail(NNFW_STATUS_OUT_OF_MEMORY, "there is not enough memory; use smaller inputs or free some");
}

void *onert_allocate(size_t count, size_t size) {
    Block *heap = onert_call->heap;
    Block *block = count < PTRDIFF_MAX / size - sizeof(Block) ? calloc(1, sizeof(Block) + count * size) : NULL;
    if (!block) fail_for_memory();
    *block = (Block){heap, heap->next};
    heap->next = heap->next->previous = block;
    return block + 1;
}

void onert_release(void *allocation) {
    Block *block = (Block *)allocation - 1;
    block->previous->next = block->next;
    block->next->previous = block->previous;
    free(block);
}

/* A buffer only grows, and by half at least, so that sizes which creep up seldom allocate. */
uint8_t *onert_reserve(Buffer *buffer, uint64_t size, size_t kept_bytes) {
    if (buffer->data && size <= buffer->capacity) return buffer->data;
    if (size > PTRDIFF_MAX) fail_for_memory();
    size_t grown = buffer->capacity + buffer->capacity / 2, capacity = size > grown ? size : grown;
    uint8_t *allocation = onert_allocate(ALIGNMENT + capacity + SLACK, 1);
    uint8_t *data = allocation + -(uintptr_t)allocation % ALIGNMENT;
    if (buffer->data) {
        copy_bytes(data, buffer->data, kept_bytes);
        onert_release(buffer->allocation);
    }
    *buffer = (Buffer){data, capacity, allocation};
    return data;
}

Tensor onert_copy_in(Buffer *buffer, Tensor tensor) {
    copy_bytes(onert_reserve(buffer, tensor.bytes, 0), tensor.data, tensor.bytes);
    tensor.data = buffer->data;
    tensor.is_padded = true;
    return tensor;
}

void onert_count_bytes(Tensor *tensor) {
    ptrdiff_t bytes = tensor->element_bytes;
    for (int axis = 0; axis < tensor->rank; axis++) {
        require(tensor->dims[axis] >= 0, "an extent");
        if (__builtin_mul_overflow(bytes, tensor->dims[axis], &bytes)) fail_for_memory();
    }
    tensor->bytes = bytes;
}

const uint8_t *onert_inside(Area area, uint64_t offset, size_t bytes) {
    if (!bytes) return area.data;
    require(offset <= area.size && bytes <= area.size - offset, "an offset");
    return area.data + offset;
}

void onert_append_shape(char *text, size_t capacity, const Tensor *tensor) {
#define APPEND(...) snprintf(text + strlen(text), capacity - strlen(text), __VA_ARGS__)
    APPEND("%s[", *text ? ", " : "");
    for (int axis = 0; axis < tensor->rank; axis++) APPEND("%s%lld", axis ? ", " : "", (long long)tensor->dims[axis]);
    APPEND("]");
}
