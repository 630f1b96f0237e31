#define UNIT 1
#include "names.h"
