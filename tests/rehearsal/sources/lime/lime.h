const char *lime_version(void);
