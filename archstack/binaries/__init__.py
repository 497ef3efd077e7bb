"""Using a stack without building it: mirrors for a web server, pulling from one, and running what was pulled."""
