"""The measured process: Magnum's own handlers and periodic tasks, called on command."""
