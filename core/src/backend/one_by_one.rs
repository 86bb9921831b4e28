//! Strided copies as one ordinary copy for each piece, for a backend that has nothing better.

use std::sync::Arc;

use super::view::View;
use super::{Backend, DeviceError, Download, Handle, HostMemory, Upload};

/// Does [`Backend::upload_strided`] with [`Backend::upload`].
pub fn upload_each(
    backend: &(impl Backend + ?Sized),
    queue: &Handle,
    from: &Arc<dyn HostMemory>,
    copies: &[(usize, View)],
) -> Result<Vec<Upload>, DeviceError> {
    copies.iter().map(|(offset, to)| backend.upload(queue, from.clone(), *offset, to)).collect()
}

/// Does [`Backend::download_strided`] with [`Backend::download`].
pub fn download_each(
    backend: &(impl Backend + ?Sized),
    queue: &Handle,
    copies: Vec<(View, Box<dyn HostMemory>)>,
) -> Result<Vec<Download>, DeviceError> {
    copies.into_iter().map(|(from, to)| backend.download(queue, &from, to, 0)).collect()
}
