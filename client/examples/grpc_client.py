"""Runs an ONNX model through npud's gRPC API, with nothing but the code generated from npu.proto.

python -m grpc_tools.protoc -Iproto/npud/v1 --python_out=. --grpc_python_out=. npu.proto
PYTHONPATH=. npud -- python client/examples/grpc_client.py MODEL.onnx INPUT.npy...
"""

import os
import sys
from pathlib import Path

import grpc
import npu_pb2 as npu
import npu_pb2_grpc
import numpy as np


def main(model_path: str, input_paths: list[str]) -> None:
    # gRPC refuses replies over 4 MiB unless it is told otherwise.
    options = [("grpc.max_receive_message_length", -1)]
    daemon = npu_pb2_grpc.NpuStub(grpc.insecure_channel(os.environ["NPUD_ADDRESS"], options))

    model = daemon.LoadModel(npu.LoadModelRequest(model=Path(model_path).read_bytes())).model
    task = daemon.CreateTask(npu.CreateTaskRequest(model=model)).task

    # Each request states its shapes, and each reply has the real ones.
    inputs = [
        npu.Tensor(type=array.dtype.name.upper(), shape=array.shape, data=array.tobytes())
        for array in map(np.load, input_paths)
    ]
    for output in daemon.Forward(npu.ForwardRequest(task=task, inputs=inputs)).outputs:
        dtype = npu.DataType.Name(output.type).lower()
        print(output.name, np.frombuffer(output.data, dtype).reshape(output.shape).tolist())

    for handle in (task, model):
        daemon.Release(npu.ReleaseRequest(handle=handle))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
