"""The cases under $REPRISE_TEST_DATA that must pass."""

# These are also timed, and compiled for each GPU architecture.
MODELS = ["mnist_cntk_op7", "ncf", "bert_toy", "dtln_1", "dtln_2", "squeezenet_fp16"]
MORE_MODELS = [
    "basic_pitch",
    "gpt2_past",
    "ort_26272_nonzero",
    "ort_4031_loop_if",
    "ort_4829_shape_input",
    "ort_conv_int4_qdq",
    "silero_vad",
    "steerable_nafx_tcn",
    "yunet_dynamic",
]
# Bugs that users met in other runtimes.
REPORTS = [
    "argmax_axis_of_one",
    "attention_masked_row",
    "layer_norm_half_large",
    "layer_norm_widths",
    "new_input_each_run",
    "reduce_empty_axis",
    "resize_after_transpose",
    "slice_bound_from_shape",
    "slice_negative_step",
]
# Edge cases: rounding, special values, and a session's runs after the first.
EDGES = [
    "attention_hides_nan",
    "half_equals_max_of_many",
    "half_overflow_guard",
    "half_two_step_max",
    "inf_spreads",
    "masked_row_then_temperature",
    "min_max_then_gamma",
    "pow_half_specials",
    "products_that_cancel",
    "qdq_add_on_ties",
    "range_of_floats",
    "stale_small_input_no_if",
]
# Models as people ship them: quantised, optimised, or from old converters.
SHIPPED = [
    "contrib_group_norm",
    "contrib_nhwc_conv",
    "dynamic_quantize_lstm",
    "dynamic_quantize_matmul",
    "float8_qdq",
    "image_scaler",
    "initializer_overridden",
    "kws_qoperator",
    "layer_norm_half_data_float_scale",
    "optional_input",
    "qgemm",
    "qlinear_add",
    "qlinear_concat",
    "qlinear_softmax",
    "sequence_appended_in_loop",
    "sequence_split_at",
]
CASES = [
    *(f"models/{name}" for name in MODELS + MORE_MODELS),
    *(f"reports/{name}" for name in REPORTS),
    *(f"cases/wrong/{name}" for name in EDGES),
    *(f"cases/refused/{name}" for name in SHIPPED),
]
