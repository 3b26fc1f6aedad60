"""The cases under $REPRISE_TEST_DATA/models that must pass."""

MODELS = ["mnist_cntk_op7", "ncf", "bert_toy", "dtln_1", "dtln_2", "squeezenet_fp16"]
