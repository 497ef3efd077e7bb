#include "Region.h"
