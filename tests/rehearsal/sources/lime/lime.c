const char *lime_version(void) { return "1.3.2"; }
