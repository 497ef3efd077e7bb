"""Planning and running builds."""
