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
# Faults that users met in other runtimes.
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
CASES = [*(f"models/{name}" for name in MODELS + MORE_MODELS), *(f"reports/{name}" for name in REPORTS)]
