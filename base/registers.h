#pragma once

#if defined(__x86_64__)
#include "base/registers_x86_64.h"
#else
#error "sprof supports only x86-64"
#endif
