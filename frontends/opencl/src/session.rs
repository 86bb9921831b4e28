//! OpenCL as one of a worker's front ends.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use coincide_client::{Process, Request, Thread};
use coincide_frontend::findings::Reporter;
use coincide_frontend::terms::Api;
use coincide_frontend::{FrontEnd, Outlet, Settings};

use crate::api;
use crate::call::{Call, Session};
use crate::model::Model;

/// The driver of one process.
pub struct OpenCl(Session);

impl OpenCl {
    /// One that serves `process`.
    pub fn new(process: Arc<Process>, settings: Settings, outlet: Outlet) -> Self {
        let reporter = Reporter::new(Api::OpenCl, process.id(), &settings, outlet);
        Self(Session::new(process, Model::new(settings, reporter), api::entries()))
    }
}

impl FrontEnd for OpenCl {
    type Own = ();

    fn new_thread(_: usize) {}

    fn handle(&self, (remote, ()): (&mut Thread, &mut ()), request: Request) -> bool {
        let is_own = match request {
            Request::Call { entry, .. } => self.0.entries.contains_key(&entry),
            Request::Fault { address, .. } => self.0.model.lock().view_at(address).is_some(),
            Request::Serves => self.0.awaits_thread.swap(false, SeqCst),
            Request::Stepped | Request::Ends | Request::Forked => false,
        };
        if is_own {
            Call::new(&self.0, remote).handle(request);
        }
        is_own
    }

    fn finish(&self, (remote, ()): (&mut Thread, &mut ())) {
        Call::new(&self.0, remote).finish();
    }
}
