"""ReFrame's configuration. It runs on the node under test, and writes only under its working directory."""

site_configuration = {
    "systems": [
        {
            "name": "archstack",
            "hostnames": [".*"],
            "prefix": ".",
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
    "general": [{"topology_prefix": "topology", "colorize": False, "poll_rate_min": 5}],
    "logging": [{"handlers": [{"type": "file", "name": "reframe.log", "level": "info"}]}],
}
