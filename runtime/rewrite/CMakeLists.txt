# Its sources follow.
