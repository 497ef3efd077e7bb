#include "../Runtime.hpp"
