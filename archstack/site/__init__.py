"""Fill host_injections with links to what only the site has."""
