#define UNIT 2
#include "names.h"
