"""StructIP: the machine proposes, a person corrects one part, and the rest is solved again."""

import os

# onnxruntime reads this once, on import, and otherwise sends usage data to its vendor. Setting it here covers every
# entry point, including the import that torch.onnx makes during training.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
