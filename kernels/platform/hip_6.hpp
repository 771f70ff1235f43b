// This is force-included in every source that clang 23 or later compiles with HIP 6's headers.
//
// Those headers call functions of AMD's device library, and rely on clang to declare them. clang no
// longer declares them all, so this enables the declarations that HIP keeps for other compilers.
#pragma once

#ifdef __CLANG_HIP_RUNTIME_WRAPPER_INCLUDED__
#pragma push_macro("__CLANG_HIP_RUNTIME_WRAPPER_INCLUDED__")
#undef __CLANG_HIP_RUNTIME_WRAPPER_INCLUDED__
#include <hip/amd_detail/hip_fp16_math_fwd.h>
#include <hip/amd_detail/math_fwd.h>
#pragma pop_macro("__CLANG_HIP_RUNTIME_WRAPPER_INCLUDED__")
#endif
