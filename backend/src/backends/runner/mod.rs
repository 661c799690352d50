//! Where units run.

pub trait RunnerBackend: Send + Sync {}

pub struct LocalRunner;

impl LocalRunner {
    pub fn new(
        _environment: wirebay_runner::Environment,
        _providers: wirebay_runner::Providers,
        _parallelism: usize,
    ) -> Self {
        LocalRunner
    }
}

impl RunnerBackend for LocalRunner {}
