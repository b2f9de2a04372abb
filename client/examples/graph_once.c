/* Runs a model with one float input and one float output through xmedia_cl. It fills the input with
 * ones, and prints the first number of the result. */

#include <stdio.h>
#include <stdlib.h>

#include "xmedia_cl.h"
#include "xmedia_mmz.h"

/* Exits if a call has failed. The library has already printed why. */
static void Must(int code) {
  if (code != XMEDIA_CL_SUCCESS) exit(1);
}

static float* GiveMemory(xmedia_cl_tensor* tensor) {
  tensor->addr =
      xmedia_mmz_map(xmedia_mmz_alloc(NULL, "tensor", tensor->size), tensor->size, XMEDIA_TRUE);
  if (tensor->addr == NULL || tensor->shape.type != XMEDIA_CL_FP32) exit(1);
  return (float*)tensor->addr;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: graph_once MODEL.onnx\n");
    return 2;
  }
  xmedia_cl_device_id device = NULL;
  xmedia_cl_u32 count = 1;
  xmedia_cl_graph graph = NULL;
  Must(xmedia_cl_init());
  Must(xmedia_cl_get_device_ids(XMEDIA_CL_DEVICE_ALL, &device, &count));
  xmedia_cl_context context = xmedia_cl_create_context(1, &device, NULL);
  Must(xmedia_cl_graph_loadmodel_from_file(&context, argv[1], &graph));

  xmedia_cl_tensor tensors[2];
  xmedia_cl_tensor_batch allowed[2];
  xmedia_cl_u32 batches[2];
  xmedia_cl_tensor_info_inout input = {1, &tensors[0], &allowed[0], &batches[0]};
  xmedia_cl_tensor_info_inout output = {1, &tensors[1], &allowed[1], &batches[1]};
  Must(xmedia_cl_graph_get_input(graph, 1, &input));
  Must(xmedia_cl_graph_get_output(graph, 1, &output));
  float* x = GiveMemory(&tensors[0]);
  const float* y = GiveMemory(&tensors[1]);
  for (size_t i = 0; i < tensors[0].size / sizeof *x; ++i) x[i] = 1;

  Must(xmedia_cl_graph_set_inout(graph, &input, &output));
  Must(xmedia_cl_graph_process(graph));
  printf("%g\n", y[0]);
  return xmedia_cl_uninit();
}
