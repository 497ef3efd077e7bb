"""What a site adds: host_injections, its own locks of the base, and the template of its repository."""
