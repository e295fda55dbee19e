/* Runs packages that `onert-py compile` wrote, through the inference API of Samsung's onert.
 *
 * The order of calls: create, load, prepare, set the inputs and outputs, run as often as you like, close.
 * A session serves one thread at a time, and sessions share nothing.
 * A package is a program. Trust it as you would a library.
 */
#ifndef NNFW_H
#define NNFW_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NNFW_MAX_RANK 6

typedef struct nnfw_session nnfw_session;

typedef enum {
    NNFW_STATUS_NO_ERROR = 0,
    NNFW_STATUS_ERROR = 1,
    NNFW_STATUS_UNEXPECTED_NULL = 2,
    NNFW_STATUS_INVALID_STATE = 3,
    NNFW_STATUS_OUT_OF_MEMORY = 4,
    NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE = 5,
    NNFW_STATUS_DEPRECATED_API = 6,
    NNFW_STATUS_UNSUPPORTED_DATA_TYPE = 7
} NNFW_STATUS;

typedef enum {
    NNFW_TYPE_TENSOR_FLOAT32 = 0,
    NNFW_TYPE_TENSOR_INT32 = 1,
    NNFW_TYPE_TENSOR_QUANT8_ASYMM = 2, /* uint8_t, with a scale */
    NNFW_TYPE_TENSOR_BOOL = 3,         /* a byte each */
    NNFW_TYPE_TENSOR_UINT8 = 4,
    NNFW_TYPE_TENSOR_INT64 = 5,
    NNFW_TYPE_TENSOR_QUANT8_ASYMM_SIGNED = 6, /* int8_t */
    NNFW_TYPE_TENSOR_QUANT16_SYMM_SIGNED = 7  /* int16_t */
} NNFW_TYPE;

typedef enum { NNFW_LAYOUT_NONE = 0, NNFW_LAYOUT_CHANNELS_LAST = 1, NNFW_LAYOUT_CHANNELS_FIRST = 2 } NNFW_LAYOUT;

typedef enum { NNFW_INFO_ID_VERSION = 0 /* of onert's API, as 0xMMmmmmPP */ } NNFW_INFO_ID;

typedef struct nnfw_tensorinfo {
    NNFW_TYPE dtype;
    int32_t rank;
    int32_t dims[NNFW_MAX_RANK]; /* -1 where an extent is not known yet */
} nnfw_tensorinfo;

/* At any time. */
NNFW_STATUS nnfw_create_session(nnfw_session **session);
NNFW_STATUS nnfw_close_session(nnfw_session *session);
NNFW_STATUS nnfw_query_info_u32(nnfw_session *session, NNFW_INFO_ID id, uint32_t *value);

/* Once. The path is a package's folder, or the model.program in it. */
NNFW_STATUS nnfw_load_model_from_file(nnfw_session *session, const char *path);

/* After loading. An output's shape follows those of the inputs at the next prepare or run. */
NNFW_STATUS nnfw_input_size(nnfw_session *session, uint32_t *count);
NNFW_STATUS nnfw_output_size(nnfw_session *session, uint32_t *count);
NNFW_STATUS nnfw_input_tensorindex(nnfw_session *session, const char *name, uint32_t *index);
NNFW_STATUS nnfw_output_tensorindex(nnfw_session *session, const char *name, uint32_t *index);
NNFW_STATUS nnfw_input_tensorinfo(nnfw_session *session, uint32_t index, nnfw_tensorinfo *info);
NNFW_STATUS nnfw_output_tensorinfo(nnfw_session *session, uint32_t index, nnfw_tensorinfo *info);
NNFW_STATUS nnfw_set_input_tensorinfo(nnfw_session *session, uint32_t index, const nnfw_tensorinfo *info);
/* Tensors keep the model's own layout, so NNFW_LAYOUT_CHANNELS_FIRST is refused. */
NNFW_STATUS nnfw_set_input_layout(nnfw_session *session, uint32_t index, NNFW_LAYOUT layout);
NNFW_STATUS nnfw_set_output_layout(nnfw_session *session, uint32_t index, NNFW_LAYOUT layout);

/* Between loading and preparing. The backends are separated by semicolons, and one must be "cpu" or "bulk". */
NNFW_STATUS nnfw_set_available_backends(nnfw_session *session, const char *backends);
NNFW_STATUS nnfw_configure_signature(nnfw_session *session, const char *name);
NNFW_STATUS nnfw_prepare(nnfw_session *session);

/* After preparing. Buffers stay set, and need no alignment or spare bytes. Lengths are in bytes. */
NNFW_STATUS nnfw_set_input(nnfw_session *session, uint32_t index, NNFW_TYPE type, const void *buffer, size_t length);
NNFW_STATUS nnfw_set_output(nnfw_session *session, uint32_t index, NNFW_TYPE type, void *buffer, size_t length);
NNFW_STATUS nnfw_run(nnfw_session *session);
/* Leave the buffers alone from the first of these until the second has returned. */
NNFW_STATUS nnfw_run_async(nnfw_session *session);
NNFW_STATUS nnfw_await(nnfw_session *session);
/* Signatures share the state. Each keeps its own shapes and buffers. */
NNFW_STATUS nnfw_set_signature_run(nnfw_session *session, const char *name);

/* These only return an error. */
NNFW_STATUS nnfw_apply_tensorinfo(nnfw_session *session, uint32_t index, nnfw_tensorinfo info);
NNFW_STATUS nnfw_set_op_backend(nnfw_session *session, const char *op, const char *backend);
NNFW_STATUS nnfw_set_workspace(nnfw_session *session, const char *folder);

/* The rest is not in onert. */

/* A real value is (stored - zero_point) * scale. The arrays last as long as the session. */
typedef struct nnfw_quantization {
    uint32_t count; /* 0 if the tensor is not quantized, and above 1 if each index along `axis` has its own */
    int32_t axis;
    const float *scales;
    const int64_t *zero_points;
} nnfw_quantization;

/* Why the session's latest failed call failed, or "". Never null. */
const char *nnfw_last_error(const nnfw_session *session);
/* The bytes of a model.program. They are used in place if aligned to 64 bytes, so keep them until you close. */
NNFW_STATUS nnfw_load_model_from_memory(nnfw_session *session, const void *program, size_t length);
/* Before preparing: the most threads to use, or 0 for the default. */
NNFW_STATUS nnfw_set_threads(nnfw_session *session, uint32_t most);
/* After preparing: the largest count within that limit for which the package was compiled. */
NNFW_STATUS nnfw_get_threads(nnfw_session *session, uint32_t *count);
/* After loading. */
NNFW_STATUS nnfw_input_quantization(nnfw_session *session, uint32_t index, nnfw_quantization *quantization);
NNFW_STATUS nnfw_output_quantization(nnfw_session *session, uint32_t index, nnfw_quantization *quantization);
/* After preparing: gives the model's variables their first values again. */
NNFW_STATUS nnfw_reset_state(nnfw_session *session);

#ifdef __cplusplus
}
#endif

#endif
