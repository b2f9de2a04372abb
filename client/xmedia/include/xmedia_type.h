/* Defines the base types of the XMedia SDK. */
#ifndef XMEDIA_TYPE_H_
#define XMEDIA_TYPE_H_

typedef unsigned char xmedia_u8;
typedef unsigned char xmedia_uchar;
typedef unsigned short xmedia_u16;
typedef unsigned int xmedia_u32;
typedef unsigned int xmedia_handle;
typedef unsigned long long xmedia_u64;
typedef signed char xmedia_s8;
typedef short xmedia_s16;
typedef int xmedia_s32;
typedef long long xmedia_s64;
typedef char xmedia_char;
typedef float xmedia_float;
typedef double xmedia_double;
typedef void xmedia_void;
typedef unsigned long xmedia_ulong;
typedef unsigned long xmedia_uintptr_t;
typedef long xmedia_slong;
typedef long xmedia_intptr_t;

/* This is not an enum, so that C++ may pass a bare 1. */
typedef int xmedia_bool;
enum { XMEDIA_FALSE = 0, XMEDIA_TRUE = 1 };

#define XMEDIA_NULL 0L
#define XMEDIA_SUCCESS 0
#define XMEDIA_FAILURE (-1)
#define XMEDIA_INVALID_HANDLE 0xffffffffU
#define XMEDIA_UNUSED(variable) ((void)(variable))

#endif
