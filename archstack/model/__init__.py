"""What can be built, apart from any stack: targets, tuning, support and repositories."""
