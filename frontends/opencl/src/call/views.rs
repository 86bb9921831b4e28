//! The program's views of mapped memory. A page of a view is closed unless it is mapped, so a use of it shows.

use coincide_client::Protection;
use coincide_client::protocol::fault;
use coincide_core::backend::{Finding, FindingKind};
use coincide_frontend::findings::{Origin, Part};
use opencl_sys::*;

use super::Call;
use crate::model::memory::{Mapping, Memory, PAGE_BYTES, User};
use crate::model::objects::Handle;
use crate::status::{Outcome, failure, require};

impl Call<'_> {
    /// Where the program finds the first byte of a memory object while that is mapped.
    pub fn view(&mut self, handle: Handle) -> Outcome<u64> {
        let &Memory { host, view, len, .. } = self.model.objects.get(handle)?;
        if let Some(address) =
            Some(host).filter(|&host| host != 0).or(view.map(|(address, _)| address))
        {
            return Ok(address);
        }
        let (address, offset) = self.share(len)?;
        self.model.objects.get_mut::<Memory>(handle)?.view = Some((address, offset));
        self.model.views.insert(address, handle);
        self.protect(handle, Protection::Closed).map(|()| address)
    }

    fn protect(&mut self, handle: Handle, protection: Protection) -> Outcome {
        if let Some(pages) = self.model.objects.get::<Memory>(handle)?.view_pages() {
            self.remote.protect(pages, protection);
        }
        Ok(())
    }

    fn mapping(&mut self, handle: Handle, number: u32) -> Outcome<&mut Mapping> {
        let mut mappings = self.model.objects.get_mut::<Memory>(handle)?.mappings.iter_mut();
        mappings
            .find(|mapping| mapping.number == number)
            .ok_or_else(|| failure(CL_INVALID_VALUE, "it is not mapped"))
    }

    pub(super) fn open_mapping(&mut self, handle: Handle, number: u32, bytes: &[u8]) -> Outcome {
        let mapping = self.mapping(handle, number)?;
        let (region, flags) =
            (mapping.on_host, std::mem::replace(&mut mapping.flags, CL_MAP_WRITE));
        mapping.is_open = true;
        let stored =
            self.protect(handle, Protection::Open).and_then(|()| self.store(region, bytes));
        self.mapping(handle, number)?.flags = flags;
        self.follow_mappings(handle).and(stored)
    }

    /// If the host could write the mapping, `bytes` gets its contents.
    pub(super) fn close_mapping(
        &mut self,
        handle: Handle,
        number: u32,
        bytes: &mut Vec<u8>,
        origin: Origin,
    ) -> Outcome {
        let mapping = self.mapping(handle, number)?.clone();
        if let Some(end) = mapping.end.as_ref().filter(|_| mapping.is_writable()) {
            *bytes = self
                .contents((mapping.on_host, end), origin, "reads")
                .ok()
                .flatten()
                .unwrap_or_else(|| vec![0; mapping.on_host.bytes()]);
        }
        self.model
            .objects
            .get_mut::<Memory>(handle)?
            .mappings
            .retain(|mapping| mapping.number != number);
        self.follow_mappings(handle)
    }

    /// Gives the program the rights that the mappings of a memory object leave it.
    pub fn follow_mappings(&mut self, handle: Handle) -> Outcome {
        let memory = self.model.objects.get::<Memory>(handle)?;
        let is_mapped = memory.usable_pages(User::Driver).next().is_some();
        let usable =
            Vec::from_iter(memory.usable_pages(User::Program).filter(|_| memory.view.is_some()));
        self.model.mapped.retain(|&other| other != handle);
        self.model.mapped.extend(is_mapped.then_some(handle));
        // Another thread may be using its own mapping, so that must not be closed even for a moment.
        let mut edges = Vec::from_iter(usable.iter().flat_map(|(_, it)| [it.start, it.end]));
        let memory = self.model.objects.get::<Memory>(handle)?;
        edges.extend(memory.view_pages().into_iter().flat_map(|all| [all.start, all.end]));
        edges.sort_unstable();
        edges.dedup();
        for pages in edges.windows(2) {
            self.remote.protect(pages[0]..pages[1], memory.protection(User::Program, pages[0]));
        }
        Ok(self.remote.flush()?)
    }

    /// Sees that the driver can use the program's memory at `address` without a crash.
    pub(super) fn prepare_access(&mut self, address: u64, is_write: bool) -> Outcome {
        require(address >= PAGE_BYTES as u64, CL_INVALID_VALUE, "a pointer is null")?;
        let Some((handle, _)) = self.model.view_at(address) else { return Ok(()) };
        let memory = self.model.objects.get::<Memory>(handle)?;
        let all = memory.view_pages().map(|pages| (Protection::Open, pages));
        if !memory.usable_pages(User::Program).any(|usable| Some(usable) == all) {
            self.protect(handle, Protection::Open)?;
            self.model.opened_for_driver.insert(handle);
        }
        self.check_access(address, is_write, User::Driver);
        Ok(())
    }

    /// Closes what [`Self::prepare_access`] has opened.
    pub(super) fn close_views(&mut self) {
        for handle in std::mem::take(&mut self.model.opened_for_driver) {
            // The memory object or the process may have ended meanwhile.
            let _ = self.follow_mappings(handle);
        }
    }

    pub(super) fn judge_fault(&mut self, address: u64, is_write: bool) -> u64 {
        self.check_access(address, is_write, User::Program);
        fault::RETRY
    }

    /// Reports an access to a view that its mappings do not allow, and then lets it happen.
    fn check_access(&mut self, address: u64, is_write: bool, user: User) -> Option<()> {
        let (handle, offset) = self.model.view_at(address)?;
        let memory = self.model.objects.get::<Memory>(handle).ok()?;
        let (problem, help) = match memory.protection(user, address) {
            Protection::ReadOnly if is_write => {
                ("which is mapped only for reading", "map it with `CL_MAP_WRITE`")
            }
            Protection::Closed if memory.usable_pages(user).next().is_some() => {
                ("outside the part that is mapped", "map all the bytes that the host uses")
            }
            Protection::Closed if memory.mappings.iter().all(|it| it.end.is_some()) => {
                ("after it was unmapped", "map it again, or unmap it later")
            }
            Protection::Closed => (
                "before the command that maps it has ended",
                "wait for that command's event, or make it block",
            ),
            _ => return None,
        };
        let (verb, action) = if is_write { ("writes", "written") } else { ("reads", "read") };
        let (message, part) = (
            format!("the host {verb} byte {offset} of `{}`, {problem}", memory.name),
            memory.part(),
        );
        let parts = [Part::Culprit(self.id().ok()?, action), part];
        self.model
            .reporter
            .add(Finding::new(FindingKind::ApiError, message).with_help(help), &parts);
        self.protect(handle, Protection::Open).ok()
    }

    /// Gives back all that a memory object has had. A view that is still mapped stays, since the program may use it.
    pub(super) fn free(&mut self, handle: Handle, memory: &Memory) {
        if memory.parent == 0 {
            self.model.gpu.free(memory.address)
        } else {
            self.model.gpu.close_block(memory.address)
        }
        memory.image.iter().for_each(|image| self.model.gpu.free(image.description));
        self.model.used_bytes -= if memory.parent == 0 { memory.len } else { 0 };
        self.model.mapped.retain(|&other| other != handle);
        if let Some((address, offset)) = memory.view {
            self.model.views.remove(&address);
            if memory.mappings.is_empty() {
                self.remote.unmap(address, memory.len);
                self.session.process.release(offset, memory.len);
            }
        }
    }
}
