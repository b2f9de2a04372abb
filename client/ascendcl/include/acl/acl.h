/* This is the main header of AscendCL, as npud serves it. Read acl_base.h first. */
#ifndef ACL_H_
#define ACL_H_

#include "acl/acl_mdl.h"
#include "acl/acl_rt.h"

/* `config` is null, or names a file that must be readable. The file's contents are ignored. */
ACL_API aclError aclInit(const char* config);
/* Waits for all streams, and frees all device memory, models, contexts, streams and events. */
ACL_API aclError aclFinalize(void);

#endif
