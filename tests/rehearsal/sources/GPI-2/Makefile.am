install-data-hook:
	rsync -a include/ $(prefix)/tests/
