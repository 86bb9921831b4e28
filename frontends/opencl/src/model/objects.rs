//! The objects that a program has handles to, and their reference counts.
//!
//! A handle is the address of a word in the program that points to the dispatch table, as the loader needs it.

use coincide_sim::direct::HostMapping;
use opencl_sys::*;
use rustc_hash::FxHashMap;

use super::commands::{Event, Queue};
use super::memory::Memory;
use super::programs::{Kernel, Program};
use crate::status::{Failure, Outcome, failure};

pub type Handle = u64;

/// The room for handles. A handle is used again only after all others have been.
pub const HANDLE_BYTES: usize = 1 << 28;

/// A function of the program, and its arguments.
pub type Callback = (u64, [u64; 3]);

pub struct Context {
    pub devices: Vec<Handle>,
    pub properties: Vec<u64>,
}

#[derive(Clone)]
pub struct Sampler {
    pub is_normalised: bool,
    pub addressing: cl_addressing_mode,
    pub filter: cl_filter_mode,
    pub properties: Vec<u64>,
}

/// One kind of object.
pub trait Kind: Sized + Into<Object> {
    /// The error for a handle that is none of them.
    const INVALID: cl_int;

    fn within(object: &Object) -> Option<&Self>;
    fn within_mut(object: &mut Object) -> Option<&mut Self>;
}

macro_rules! kinds {
    ($($kind:ident: $invalid:ident),+) => {
        pub enum Object {
            $($kind(Box<$kind>)),+
        }
        $(
            impl From<$kind> for Object {
                fn from(own: $kind) -> Self {
                    Self::$kind(own.into())
                }
            }

            impl Kind for $kind {
                const INVALID: cl_int = $invalid;

                fn within(object: &Object) -> Option<&Self> {
                    if let Object::$kind(own) = object { Some(own) } else { None }
                }

                fn within_mut(object: &mut Object) -> Option<&mut Self> {
                    if let Object::$kind(own) = object { Some(own) } else { None }
                }
            }
        )+
    };
}

kinds!(
    Context: CL_INVALID_CONTEXT,
    Queue: CL_INVALID_COMMAND_QUEUE,
    Memory: CL_INVALID_MEM_OBJECT,
    Sampler: CL_INVALID_SAMPLER,
    Program: CL_INVALID_PROGRAM,
    Kernel: CL_INVALID_KERNEL,
    Event: CL_INVALID_EVENT
);

/// An object, which lives while the program or another part of the driver holds it.
pub struct Counted {
    pub object: Object,
    pub context: Handle,
    /// The program's own references.
    pub references: u32,
    holders: u32,
    /// The objects that it holds.
    parents: Vec<Handle>,
    pub destructors: Vec<Callback>,
}

#[derive(Default)]
pub struct Objects {
    live: FxHashMap<Handle, Counted>,
    /// The address of the room for handles, and the worker's view of it.
    room: Option<(u64, HostMapping)>,
    /// How many handles at the start of that room are the platform's and the devices'.
    lasting: usize,
    next: usize,
    /// Those that nothing holds any more, and that are still to be cleared away.
    pub ended: Vec<(Handle, Counted)>,
}

fn unknown<T: Kind>() -> Failure {
    failure(T::INVALID, "an object was never created, has been released, or is of another kind")
}

impl Objects {
    /// Takes the `room` for handles, and returns so many that are never used again.
    pub fn open(&mut self, room: (u64, HostMapping), table: u64, count: usize) -> Vec<Handle> {
        (self.room, self.lasting) = (Some(room), count);
        (0..count).map(|_| self.new_handle(table)).collect()
    }

    fn new_handle(&mut self, table: u64) -> Handle {
        let Some((start, mapping)) = &mut self.room else { return 0 };
        let words = mapping.bytes_mut().as_chunks_mut().0;
        loop {
            let index = self.next;
            self.next = if index + 1 == words.len() { self.lasting } else { index + 1 };
            let handle = *start + (index * size_of::<u64>()) as u64;
            if !self.live.contains_key(&handle) {
                words[index] = table.to_le_bytes();
                return handle;
            }
        }
    }

    /// Adds an object that holds its `parents`. It is in the context of the first, or else is a context.
    pub fn add(&mut self, object: impl Kind, parents: Vec<Handle>, table: u64) -> Handle {
        let handle = self.new_handle(table);
        parents.iter().for_each(|&parent| self.hold(parent));
        let context = parents.first().map_or(handle, |parent| self.live[parent].context);
        let (object, destructors) = (object.into(), Vec::new());
        self.live.insert(
            handle,
            Counted { object, context, references: 1, holders: 0, parents, destructors },
        );
        handle
    }

    /// The counts of an object of the kind `T`.
    pub fn counted<T: Kind>(&mut self, handle: Handle) -> Outcome<&mut Counted> {
        self.live
            .get_mut(&handle)
            .filter(|it| T::within(&it.object).is_some())
            .ok_or_else(unknown::<T>)
    }

    pub fn get<T: Kind>(&self, handle: Handle) -> Outcome<&T> {
        self.live.get(&handle).and_then(|it| T::within(&it.object)).ok_or_else(unknown::<T>)
    }

    pub fn get_mut<T: Kind>(&mut self, handle: Handle) -> Outcome<&mut T> {
        self.live
            .get_mut(&handle)
            .and_then(|it| T::within_mut(&mut it.object))
            .ok_or_else(unknown::<T>)
    }

    /// Likewise for one that must be in `context`.
    pub fn get_in<T: Kind>(&self, handle: Handle, context: Handle) -> Outcome<&T> {
        let own = self.get(handle)?;
        match self.live[&handle].context == context {
            true => Ok(own),
            false => {
                Err(failure(CL_INVALID_CONTEXT, "two of its objects belong to different contexts"))
            }
        }
    }

    /// All of the kind `T` that the program still has references to.
    pub fn all<'a, T: Kind + 'a>(&'a self) -> impl Iterator<Item = &'a T> {
        self.live.values().filter(|it| it.references > 0).filter_map(|it| T::within(&it.object))
    }

    pub fn hold(&mut self, handle: Handle) {
        self.live.entry(handle).and_modify(|it| it.holders += 1);
    }

    /// Undoes [`Self::hold`].
    pub fn let_go(&mut self, handle: Handle) {
        self.live.entry(handle).and_modify(|it| it.holders -= 1);
        self.end_if_unused(handle);
    }

    /// Gives up one of the program's references.
    pub fn release<T: Kind>(&mut self, handle: Handle) -> Outcome {
        let counted = self.counted::<T>(handle)?;
        counted.references = counted.references.checked_sub(1).ok_or_else(unknown::<T>)?;
        self.end_if_unused(handle);
        Ok(())
    }

    fn end_if_unused(&mut self, handle: Handle) {
        if self.live.get(&handle).is_some_and(|it| it.references == 0 && it.holders == 0)
            && let Some(mut counted) = self.live.remove(&handle)
        {
            let parents = std::mem::take(&mut counted.parents);
            self.ended.push((handle, counted));
            parents.into_iter().for_each(|parent| self.let_go(parent));
        }
    }
}
