"""The command line. Each command imports what it needs when it runs, which keeps all the others quick."""
