//! CUDA as one of a worker's front ends.

use std::sync::Arc;

use coincide_client::{Process, Request, Thread};
use coincide_frontend::findings::Reporter;
use coincide_frontend::terms::Api;
use coincide_frontend::{FrontEnd, Outlet, Settings};
use parking_lot::{Condvar, Mutex};

use crate::api;
use crate::model::Model;
use crate::thread::{Caller, Session, ThreadState};

/// Both of CUDA's APIs, for one process. It takes every request.
pub struct Cuda(Session);

impl Cuda {
    /// One that serves `process`.
    pub fn new(process: Arc<Process>, settings: Settings, outlet: Outlet) -> Self {
        let reporter = Reporter::new(Api::Cuda, process.id(), &settings, outlet);
        let model = Mutex::new(Model::new(settings, reporter));
        Self(Session { process, model, changed: Condvar::new(), entries: api::entries() })
    }
}

/// What it keeps for one thread.
pub struct Own(ThreadState);

impl FrontEnd for Cuda {
    type Own = Own;

    fn new_thread(number: usize) -> Own {
        Own(ThreadState::new(number))
    }

    fn handle(&self, (remote, Own(own)): (&mut Thread, &mut Own), request: Request) -> bool {
        Caller::new(&self.0, remote, own).handle(request);
        true
    }

    fn finish(&self, (remote, Own(own)): (&mut Thread, &mut Own)) {
        Caller::new(&self.0, remote, own).finish();
    }
}
