/* The scalar types of the FH_SYS_ functions. */
#ifndef __TYPE_DEF_H__
#define __TYPE_DEF_H__

#include <stdint.h>

typedef unsigned char FH_UINT8;
typedef unsigned short FH_UINT16;
typedef unsigned int FH_UINT32;
typedef uint64_t FH_UINT64; /* programs pass a uint64_t* for a pointer to it */
typedef signed char FH_SINT8;
typedef short FH_SINT16;
typedef int FH_SINT32;
typedef long long FH_SINT64;
typedef char FH_CHAR;
typedef float FH_FLOAT;
typedef double FH_DOUBLE;
typedef FH_UINT8* FH_ADDR;

#define FH_VOID void
#define FH_PHYADDR FH_UINT32

/* ISO C wants enumerators to fit an int. */
__extension__ typedef enum { FH_FALSE = 0, FH_TRUE = 1, DUMMY = 0xffffffff } FH_BOOL;

#define FH_NULL 0L
#define FH_SUCCESS 0
#define FH_FAILURE (-1)
#define INT_MAXI 2147483647
#define INT_MINI (-INT_MAXI - 1)

#endif /* __TYPE_DEF_H__ */
