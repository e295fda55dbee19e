/* The rest of what onert's library exports, so that a program built against that one links, and gets an error. */
#include "loader.h"

static NNFW_STATUS unsupported(nnfw_session *session) {
    if (!session) return NNFW_STATUS_UNEXPECTED_NULL;
    return onert_refuse(session, NNFW_STATUS_ERROR, "that call is not supported; this library only runs packages");
}

static NNFW_STATUS deprecated(nnfw_session *session) {
    return onert_refuse(session, NNFW_STATUS_DEPRECATED_API, "onert has withdrawn that call");
}

NNFW_STATUS nnfw_apply_tensorinfo(nnfw_session *session, uint32_t index, nnfw_tensorinfo info) {
    return (void)index, (void)info, deprecated(session);
}

NNFW_STATUS nnfw_set_op_backend(nnfw_session *session, const char *op, const char *backend) {
    return (void)op, (void)backend, deprecated(session);
}

NNFW_STATUS nnfw_set_workspace(nnfw_session *session, const char *folder) { return (void)folder, unsupported(session); }

/* Our header does not declare these. Whatever follows the session is not read. */
#define UNSUPPORTED(name) NNFW_STATUS nnfw_##name(nnfw_session *session) __attribute__((alias("unsupported")));
#define DEPRECATED(name) NNFW_STATUS nnfw_##name(nnfw_session *session) __attribute__((alias("deprecated")));

DEPRECATED(prepare_pipeline) DEPRECATED(push_pipeline_input) DEPRECATED(pop_pipeline_output)
UNSUPPORTED(register_custom_op_info) UNSUPPORTED(set_backends_per_operation)
UNSUPPORTED(set_input_type) UNSUPPORTED(set_output_type)
UNSUPPORTED(set_prepare_config) UNSUPPORTED(reset_prepare_config)
UNSUPPORTED(set_execute_config) UNSUPPORTED(reset_execute_config)
UNSUPPORTED(set_quantization_type) UNSUPPORTED(set_quantized_model_path) UNSUPPORTED(quantize)
UNSUPPORTED(set_codegen_model_path) UNSUPPORTED(codegen) UNSUPPORTED(run_with_auto_compilation)
UNSUPPORTED(set_odc_param_minmax_records_count) UNSUPPORTED(odc_delete_minmax_file)
UNSUPPORTED(train) UNSUPPORTED(train_prepare) UNSUPPORTED(train_get_loss)
UNSUPPORTED(train_get_traininfo) UNSUPPORTED(train_set_traininfo)
UNSUPPORTED(train_input_tensorinfo) UNSUPPORTED(train_expected_tensorinfo)
UNSUPPORTED(train_set_input) UNSUPPORTED(train_set_expected) UNSUPPORTED(train_set_output)
UNSUPPORTED(train_export_circle) UNSUPPORTED(train_import_checkpoint) UNSUPPORTED(train_export_checkpoint)
