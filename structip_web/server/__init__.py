"""Running an instance: start-up, middleware, health checks and backups."""
