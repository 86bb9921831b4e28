//! The host's side of the C interface: the driver `plugin`, and a [`Backend`] that calls a library.

mod backend;
mod decode;
mod encode;
mod library;
mod metrics;
mod objects;
mod plugin;
mod reply;

use std::path::{self, Path, PathBuf};
use std::{env, fs};

use coincide_core::backend::{Backend, DeviceError, Driver, FoundDevice, Unavailable};

pub use plugin::Plugin;

const SEARCH_PATH: &str = "COINCIDE_PLUGIN_PATH";

/// The driver `plugin`. A selector is `PATH[:DEVICE]`, where a device is an index or part of a
/// name. With no selector, it finds the devices of every library in [`search_path`].
#[derive(Debug, Default)]
pub struct PluginDriver;

impl Driver for PluginDriver {
    fn name(&self) -> &str {
        "plugin"
    }

    fn find(&self, selector: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable> {
        if let Some(selector) = selector {
            let (path, device) = split(selector);
            return find_in(Path::new(path), device);
        }
        let (mut found, mut first_absence) = (Vec::new(), None);
        for path in search_path() {
            match find_in(&path, None) {
                Ok(devices) => found.extend(devices),
                Err(why) if why.is_bad_input => return Err(why),
                Err(why) => first_absence = first_absence.or(Some(why)),
            }
        }
        if !found.is_empty() {
            return Ok(found);
        }
        let remedy = format!("name one with `-b plugin:PATH`, or in {SEARCH_PATH}");
        Err(first_absence.unwrap_or_else(|| Unavailable::new("no plug-in is named", remedy)))
    }

    fn open(&self, device: &FoundDevice) -> Result<Box<dyn Backend>, DeviceError> {
        let parts = device.selector.as_deref().and_then(|selector| selector.rsplit_once(':'));
        let (path, index) = parts
            .and_then(|(path, index)| Some((path, index.parse().ok()?)))
            .ok_or_else(|| DeviceError::Driver(format!("`{}` has no plug-in", device.info.name)))?;
        let plugin = library::load(Path::new(path));
        plugin.map_err(|why| DeviceError::Driver(why.reason))?.open(index)
    }
}

/// The libraries in `COINCIDE_PLUGIN_PATH`, a list with colons between. A folder stands for its
/// `*.so` files, sorted by name. Any other entry is kept as it is, whether or not it exists.
pub fn search_path() -> Vec<PathBuf> {
    let entries = env::var_os(SEARCH_PATH).unwrap_or_default();
    let mut libraries = Vec::new();
    for entry in env::split_paths(&entries).filter(|entry| !entry.as_os_str().is_empty()) {
        let Ok(folder) = fs::read_dir(&entry) else {
            libraries.push(entry);
            continue;
        };
        let mut files: Vec<PathBuf> = folder.flatten().map(|file| file.path()).collect();
        files.retain(|file| file.extension().is_some_and(|end| end == "so") && !file.is_dir());
        files.sort();
        libraries.extend(files);
    }
    libraries
}

/// The path and the device in a selector. Either may hold colons, so the path is the longest
/// start that is a file. A final index is tried first, since every selector of ours has one.
fn split(selector: &str) -> (&str, Option<&str>) {
    let at = |colon: usize| (&selector[..colon], Some(&selector[colon + 1..]));
    let splits = || selector.rmatch_indices(':').map(|(colon, _)| at(colon));
    let is_index = |device: &str| device.parse::<usize>().is_ok();
    let indexed = splits().next().filter(|(_, device)| device.is_some_and(is_index));
    let mut readings = indexed.into_iter().chain([(selector, None)]).chain(splits());
    readings.find(|(path, _)| Path::new(path).is_file()).or(indexed).unwrap_or((selector, None))
}

fn find_in(path: &Path, device: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable> {
    let devices = library::load(path)?.devices().to_vec();
    // Another process may have another working folder.
    let absolute = path::absolute(path).ok().and_then(|path| path.to_str().map(str::to_owned));
    let absolute = absolute.ok_or_else(|| refusal(path.display(), "its full path is not UTF-8"))?;
    let exact = device.and_then(|text| text.parse::<usize>().ok());
    let mut found = match exact.and_then(|index| Some((index, devices.get(index)?))) {
        Some((index, info)) => vec![FoundDevice::new(Some(index.to_string()), info.clone())],
        None => FoundDevice::pick(devices, device)?,
    };
    for device in &mut found {
        device.selector = device.selector.take().map(|index| format!("{absolute}:{index}"));
    }
    Ok(found)
}

/// Blames the library at `place`, and not the machine.
fn refusal(place: impl std::fmt::Display, problem: impl std::fmt::Display) -> Unavailable {
    let remedy = format!("mend the plug-in, or take it out of {SEARCH_PATH}");
    let mut why = Unavailable::new(format!("{place}: {problem}"), remedy);
    why.is_bad_input = true;
    why
}
