-- Several operations of a project may run at once. One that is queued has the status `running` here, and `queued` in its body.
DROP INDEX operations_running;
CREATE INDEX operations_running ON operations (project) WHERE status = 'running';
