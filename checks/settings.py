"""ReFrame's configuration for `archstack test`. It runs on the node, and writes only under its working directory."""

site_configuration = {
    "systems": [
        {
            "name": "archstack",
            "hostnames": [".*"],
            "prefix": ".",
            "modules_system": "lmod",
            "partitions": [
                {
                    "name": "node",
                    "scheduler": "local",
                    "launcher": "local",
                    "environs": ["builtin"],
                    # No check asks for it, and detecting it takes a second.
                    "processor": {"num_cpus": 1},
                }
            ],
        }
    ],
    "general": [
        {"topology_prefix": "topology", "colorize": False, "poll_rate_min": 5, "resolve_module_conflicts": False}
    ],
    "logging": [{"handlers": [{"type": "file", "name": "reframe.log", "level": "info"}]}],
}
