//! Calls the program back, and clears away the objects that have ended.

use std::sync::atomic::Ordering::SeqCst;

use opencl_sys::*;
use parking_lot::MutexGuard;

use super::Call;
use super::progress::PAUSE;
use crate::model::objects::{Callback, Object};
use crate::status::{Outcome, require};

/// Commands go on by themselves after so many pauses, even if the program keeps enqueueing.
const MOST_PAUSES: u32 = 20;

impl Call<'_> {
    /// Has this thread call a function of the program.
    pub fn call_back(&mut self, (function, arguments): Callback) {
        let (session, remote) = (self.session, &mut *self.remote);
        MutexGuard::unlocked(&mut self.model, || {
            remote.start_call(function, arguments);
            while let Ok(Some(request)) = remote.receive() {
                Call::new(session, remote).handle(request);
            }
        });
    }

    /// Sees that commands run and callbacks are called, even if the program makes no further call.
    pub fn keep_going(&mut self) -> Outcome {
        if !std::mem::replace(&mut self.model.has_thread, true) {
            self.session.awaits_thread.store(true, SeqCst);
            require(
                self.remote.start_thread()?,
                CL_OUT_OF_HOST_MEMORY,
                "no thread can be started for callbacks",
            )?;
        }
        self.model.is_unattended = true;
        self.wake_all();
        Ok(())
    }

    /// The life of the thread that [`Self::keep_going`] has started.
    pub(super) fn serve_callbacks(&mut self) -> u64 {
        let mut pauses = 0;
        while !self.session.process.has_ended() {
            if let Some((callback, learnt)) = self.model.due.front().cloned() {
                // A callback may tell any thread of the program that its command has ended.
                learnt.iter().for_each(|point| self.model.gpu.mark_awaited(point));
                self.tidy();
                self.model.callback_thread = Some(std::thread::current().id());
                self.call_back(callback);
                self.model.due.pop_front();
                self.model.objects.let_go(callback.1[0]);
                self.wake_all();
            } else if self.model.is_unattended
                && (pauses >= MOST_PAUSES || self.model.last_enqueued.elapsed() > PAUSE)
            {
                // Going on sooner would hide faults in what the program does next.
                self.model.is_unattended = self.step(None, false) || !self.model.held.is_empty();
                if self.model.gpu.pending() == 0 {
                    pauses = 0;
                    self.pause();
                }
                MutexGuard::bump(&mut self.model);
            } else {
                pauses += u32::from(self.model.is_unattended);
                self.pause();
            }
        }
        0
    }

    /// Gives the program what kernels have printed, frees what has ended, and calls its destructors.
    pub(super) fn tidy(&mut self) {
        self.close_views();
        if self.session.process.has_ended() {
            return;
        }
        let printed = std::mem::take(&mut self.model.gpu.output.printed);
        self.remote.print(&printed, false);
        for (handle, counted) in std::mem::take(&mut self.model.objects.ended) {
            match &counted.object {
                Object::Memory(memory) => self.free(handle, memory),
                Object::Queue(queue) => self.model.gpu.close_queue(queue.lane),
                _ => {}
            }
            counted.destructors.into_iter().rev().for_each(|callback| self.call_back(callback));
        }
    }
}
