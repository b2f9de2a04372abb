/* AscendCL, served by npud. See acl_base.h first. */
#ifndef ACL_H_
#define ACL_H_

#include "acl/acl_mdl.h"
#include "acl/acl_rt.h"

/* `config` is null, or a file that must be readable; nothing in it counts. */
ACL_API aclError aclInit(const char* config);
/* Waits for all streams, and frees all device memory, models, contexts, streams and events. */
ACL_API aclError aclFinalize(void);

#endif
