//! Ranges of device memory.

use std::ops::Range;
use std::sync::Arc;

use super::Handle;
use crate::Error;
use crate::element::ElementType;
use crate::error::require;

/// Tells devices apart, so that one's objects are refused by another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct DeviceId(pub usize);

/// How kernels may use some memory, as OpenCL's `CL_MEM_READ_ONLY` and `CL_MEM_WRITE_ONLY` say it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    /// In any way.
    #[default]
    ReadWrite,
    /// They must not write it.
    ReadOnly,
    /// They must not read it.
    WriteOnly,
}

/// A named range of one device allocation, which it keeps alive. It may be empty.
#[derive(Debug, Clone)]
pub struct View {
    name: Arc<str>,
    pub(crate) device: DeviceId,
    allocation: Handle,
    range: Range<usize>,
    element_size: Option<usize>,
    permission: Permission,
    padding: Option<Arc<[bool]>>,
}

impl View {
    pub(crate) fn whole(name: &str, device: DeviceId, allocation: Handle, len: usize) -> Self {
        Self { device, ..Self::validated_elsewhere(name, allocation, 0..len, None) }
    }

    /// A view that was validated on the other side of a plug-in's interface. Every
    /// [`Device`](crate::device::Device) refuses it.
    #[doc(hidden)]
    pub fn validated_elsewhere(
        name: &str,
        allocation: Handle,
        range: Range<usize>,
        element_size: Option<usize>,
    ) -> Self {
        let (permission, padding) = Default::default();
        Self {
            name: name.into(),
            device: DeviceId(0),
            allocation,
            range,
            element_size,
            permission,
            padding,
        }
    }

    /// The `len` bytes that start `offset` into this view, under their own name.
    pub fn part(&self, name: &str, offset: usize, len: usize) -> Result<Self, Error> {
        require!(
            offset.checked_add(len).is_some_and(|end| end <= self.len()),
            "`{name}`, {len} bytes at {offset}, does not fit in the {} bytes of `{}`",
            self.len(),
            self.name
        );
        let start = self.range.start + offset;
        Ok(Self {
            name: name.into(),
            device: self.device,
            allocation: self.allocation.clone(),
            range: start..start + len,
            element_size: None,
            permission: self.permission,
            padding: None,
        })
    }

    /// Returns one view that covers this view, `next` and the gap between them, if `next` follows
    /// in the same allocation after fewer than `alignment` bytes.
    pub(crate) fn joined(self, next: &Self, alignment: usize) -> Option<Self> {
        let follows = self.allocation.id() == next.allocation.id()
            && (self.range.end..self.range.end + alignment).contains(&next.range.start);
        let (name, range) =
            (format!("{}, {}", self.name, next.name).into(), self.range.start..next.range.end);
        follows.then_some(Self { name, range, element_size: None, ..self })
    }

    /// Gives the view an element type, so that messages show element indices and not byte offsets.
    pub fn typed(self, element: ElementType) -> Self {
        Self { element_size: Some(element.size()), ..self }
    }

    /// Says how the kernels that are given this view may use it. A simulator reports any other use.
    pub fn with_permission(self, permission: Permission) -> Self {
        Self { permission, ..self }
    }

    /// How the kernels that are given this view may use it.
    pub fn permission(&self) -> Permission {
        self.permission
    }

    /// Says that the view holds structs, and which bytes of each are padding. Those need not be defined.
    pub fn with_padding(self, is_padding: Arc<[bool]>) -> Self {
        Self { padding: Some(is_padding), ..self }
    }

    /// Which bytes of each of its structs are padding. It is empty if none is known to be.
    pub fn padding(&self) -> &[bool] {
        self.padding.as_deref().unwrap_or_default()
    }

    /// The bytes of one element, if it has been given a type.
    pub fn element_size(&self) -> Option<usize> {
        self.element_size
    }

    /// The name that messages use for this memory.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The backend's handle for the whole allocation.
    pub fn allocation(&self) -> &Handle {
        &self.allocation
    }

    /// The bytes of the allocation that this view covers.
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// The size in bytes.
    pub fn len(&self) -> usize {
        self.range.len()
    }

    /// Whether it covers no bytes.
    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// Whether some byte is in both views.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.allocation.id() == other.allocation.id()
            && self.range.start.max(other.range.start) < self.range.end.min(other.range.end)
    }
}
