// hipstate gives this to hipRTC where rocThrust is not installed. Libraries that carry their own copy
// of some of Thrust's types include it for these macros alone.

#pragma once
#define THRUST_NS_QUALIFIER ::thrust
#define THRUST_NAMESPACE_BEGIN namespace thrust {
#define THRUST_NAMESPACE_END }
