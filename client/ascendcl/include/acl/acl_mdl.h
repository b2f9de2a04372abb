/* Declares AscendCL's models. A model is an ONNX file, under any name. */
#ifndef ACL_MDL_H_
#define ACL_MDL_H_

#include "acl/acl_base.h"

typedef struct aclmdlDesc aclmdlDesc;
typedef struct aclmdlDataset aclmdlDataset;

#define ACL_MAX_DIM_CNT 32
#define ACL_MAX_TENSOR_NAME_LEN 128

typedef struct aclmdlIODims {
  char name[ACL_MAX_TENSOR_NAME_LEN];
  size_t dimCount;
  int64_t dims[ACL_MAX_DIM_CNT];
} aclmdlIODims;

/* The daemon holds the weights and the workspace. The sizes that these calls give are placeholders,
 * and memory that the program passes for them is never touched. */
ACL_API aclError aclmdlQuerySize(const char* path, size_t* work_size, size_t* weight_size);
ACL_API aclError aclmdlQuerySizeFromMem(const void* model, size_t size, size_t* work_size,
                                        size_t* weight_size);
/* A model runs on the device that is current when it is loaded. */
ACL_API aclError aclmdlLoadFromFile(const char* path, uint32_t* id);
ACL_API aclError aclmdlLoadFromMem(const void* model, size_t size, uint32_t* id);
ACL_API aclError aclmdlLoadFromFileWithMem(const char* path, uint32_t* id, void* work,
                                           size_t work_size, void* weight, size_t weight_size);
ACL_API aclError aclmdlLoadFromMemWithMem(const void* model, size_t size, uint32_t* id, void* work,
                                          size_t work_size, void* weight, size_t weight_size);
ACL_API aclError aclmdlUnload(uint32_t id);

ACL_API aclError aclmdlExecute(uint32_t id, const aclmdlDataset* inputs, aclmdlDataset* outputs);
ACL_API aclError aclmdlExecuteAsync(uint32_t id, const aclmdlDataset* inputs,
                                    aclmdlDataset* outputs, aclrtStream stream);

/* A description stays valid after its model is unloaded. It gives a free first dimension as 1. */
ACL_API aclmdlDesc* aclmdlCreateDesc(void);
ACL_API aclError aclmdlGetDesc(aclmdlDesc* desc, uint32_t id);
ACL_API aclError aclmdlDestroyDesc(aclmdlDesc* desc);

ACL_API size_t aclmdlGetNumInputs(aclmdlDesc* desc);
ACL_API size_t aclmdlGetInputSizeByIndex(aclmdlDesc* desc, size_t index);
ACL_API const char* aclmdlGetInputNameByIndex(const aclmdlDesc* desc, size_t index);
ACL_API aclDataType aclmdlGetInputDataType(const aclmdlDesc* desc, size_t index);
ACL_API aclFormat aclmdlGetInputFormat(const aclmdlDesc* desc, size_t index);
ACL_API aclError aclmdlGetInputDims(const aclmdlDesc* desc, size_t index, aclmdlIODims* dims);
ACL_API aclError aclmdlGetInputIndexByName(const aclmdlDesc* desc, const char* name, size_t* index);

ACL_API size_t aclmdlGetNumOutputs(aclmdlDesc* desc);
ACL_API size_t aclmdlGetOutputSizeByIndex(aclmdlDesc* desc, size_t index);
ACL_API const char* aclmdlGetOutputNameByIndex(const aclmdlDesc* desc, size_t index);
ACL_API aclDataType aclmdlGetOutputDataType(const aclmdlDesc* desc, size_t index);
ACL_API aclFormat aclmdlGetOutputFormat(const aclmdlDesc* desc, size_t index);
ACL_API aclError aclmdlGetOutputDims(const aclmdlDesc* desc, size_t index, aclmdlIODims* dims);
ACL_API aclError aclmdlGetOutputIndexByName(const aclmdlDesc* desc, const char* name,
                                            size_t* index);

/* For an output whose size depends on the data, gives its shape in the latest finished run. */
ACL_API aclError aclmdlGetCurOutputDims(const aclmdlDesc* desc, size_t index, aclmdlIODims* dims);

/* A dataset does not own its buffers. */
ACL_API aclmdlDataset* aclmdlCreateDataset(void);
ACL_API aclError aclmdlDestroyDataset(const aclmdlDataset* dataset);
ACL_API aclError aclmdlAddDatasetBuffer(aclmdlDataset* dataset, aclDataBuffer* buffer);
ACL_API size_t aclmdlGetDatasetNumBuffers(const aclmdlDataset* dataset);
ACL_API aclDataBuffer* aclmdlGetDatasetBuffer(const aclmdlDataset* dataset, size_t index);

#endif
