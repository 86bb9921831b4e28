//! Plug-ins with one function that breaks a rule, and the order in which objects are released.

use std::cell::{Cell, RefCell};
use std::ffi::{c_char, c_void};
use std::{mem, ptr};

use coincide_core::backend::{Backend, Finding};
use coincide_core::device::Device;
use coincide_plugin::abi::*;

use crate::{load, open, program, table};

const OK: u32 = CoincideStatus::Ok as u32;

pub fn backend(table: CoincidePlugin) -> Box<dyn Backend> {
    load(table).unwrap().open(0).unwrap()
}

pub fn problem(error: Option<impl ToString>, function: &str) -> String {
    let (error, start) =
        (error.unwrap().to_string(), format!("the plug-in's `{function}` breaks the interface: "));
    error.split_once(&start).unwrap_or_else(|| panic!("{error}")).1.to_owned()
}

type Spoil = fn(&mut CoincideDeviceInfo);

pub fn listing(spoil: Spoil) -> CoincidePlugin {
    extern "C" fn list(spoil: *mut c_void, reply: *mut CoincideReply) -> u32 {
        let mut info = blank!(CoincideDeviceInfo);
        (info.name, info.driver, info.kind) = (c"card".as_ptr(), c"1.0".as_ptr(), 2);
        (info.max_group_size, info.max_groups) = ([32; 3], [32; 3]);
        (info.compute_units, info.max_allocation, info.alignment) = (1, 4096, 64);
        // SAFETY: the context was made from such a function, below.
        (unsafe { mem::transmute::<*mut c_void, Spoil>(spoil) })(&mut info);
        send!(reply.device(&info));
        OK
    }
    CoincidePlugin { context: spoil as *mut c_void, list_devices: Some(list), ..table() }
}

fn with_language_99(info: &mut CoincideDeviceInfo) {
    (info.languages, info.language_count) = (const { &[99, 2] }.as_ptr(), 2);
}

#[test]
fn an_impossible_device_is_refused_by_its_field() {
    let spoilt: [(Spoil, &str); 11] = [
        (|info| info.name = ptr::null(), "`name` is null"),
        (|info| info.driver = c"\xff".as_ptr(), "`driver` is not UTF-8"),
        (|info| info.kind = 0, "0 is no `CoincideDeviceKind`"),
        (with_language_99, "99 is no `CoincideLanguage`"),
        (|info| info.language_count = 1, "`languages` is null, but its count is 1"),
        (|info| info.missing_compiler_count = 1 << 31, "cannot have 2147483648 elements"),
        (|info| info.alignment = 0, "`alignment` must be a power of two up to 1048576, not 0"),
        (|info| info.alignment = 48, "`alignment` must be a power of two up to 1048576, not 48"),
        (|info| info.max_groups[2] = 0, "`max_groups` must not be 0"),
        (|info| info.struct_size = 0, "`CoincideDeviceInfo`, 0, is too short for the 120 bytes"),
        (|info| info.struct_size = 1 << 30, "1073741824, cannot be true"),
    ];
    assert_eq!(load(listing(|_| ())).unwrap().devices()[0].name, "card");
    for (spoil, expected) in spoilt {
        let why = load(listing(spoil)).err().unwrap();
        assert!(why.is_bad_input);
        assert!(problem(Some(&why.reason), "list_devices").contains(expected), "{why}");
    }
}

#[test]
fn a_newer_plugin_may_have_languages_that_we_do_not_know() {
    let newer = CoincidePlugin { minor: COINCIDE_PLUGIN_MINOR + 1, ..listing(with_language_99) };
    assert_eq!(format!("{:?}", load(newer).unwrap().devices()[0].languages), "[Cuda]");
}

#[test]
fn a_capability_needs_its_function() {
    let why = load(CoincidePlugin { address: None, ..table() }).err().unwrap();
    assert!(why.reason.ends_with("`COINCIDE_CAPABILITY_ADDRESSES`, but `address` is null"));
}

#[test]
fn success_without_an_object_and_unknown_statuses_are_errors() {
    extern "C" fn allocate(
        _: *mut CoincideDevice,
        status: usize,
        _: *mut *mut CoincideBuffer,
        _: *mut CoincideReply,
    ) -> u32 {
        status as u32
    }
    let backend = backend(CoincidePlugin { allocate: Some(allocate), ..table() });
    let error = |status| backend.allocate(status).err();
    assert_eq!(problem(error(0), "allocate"), "it succeeded, but its result is null");
    assert_eq!(problem(error(77), "allocate"), "77 is no `CoincideStatus`");
    assert_eq!(
        [1, 2].map(|status| error(status).unwrap().to_string()),
        [
            "the plug-in's `allocate` returned Failed, and no message",
            "out of memory for 2 more bytes"
        ]
    );
}

#[test]
fn misaligned_pinned_memory_is_refused() {
    unsafe extern "C" fn allocate(
        device: *mut CoincideDevice,
        bytes: usize,
        pinned: *mut *mut CoincidePinned,
        memory: *mut *mut c_void,
        reply: *mut CoincideReply,
    ) -> u32 {
        // SAFETY: the arguments are the host's own.
        unsafe {
            let status = table().allocate_pinned.unwrap()(device, bytes + 4, pinned, memory, reply);
            *memory = (*memory).byte_add(4);
            status
        }
    }
    let backend = backend(CoincidePlugin { allocate_pinned: Some(allocate), ..table() });
    let problem = problem(backend.allocate_pinned(64).err(), "allocate_pinned");
    assert_eq!(problem, "`*memory` is not a multiple of 8");
}

/// A parameter of a later version.
#[repr(C)]
#[derive(Clone, Copy)]
struct Grown(CoincideParameter, [u64; 3]);

thread_local! {
    static SECOND_PARAMETER: Cell<(usize, u32)> = const { Cell::new((0, 0)) };
    static RELEASED: RefCell<Vec<&'static str>> = const { RefCell::new(Vec::new()) };
}

#[test]
fn an_array_of_longer_structs_is_read_by_their_own_size() {
    unsafe extern "C" fn kernel(
        device: *mut CoincideDevice,
        module: *mut CoincideModule,
        name: *const c_char,
        kernel: *mut *mut CoincideKernel,
        reply: *mut CoincideReply,
    ) -> u32 {
        // SAFETY: the arguments are the host's own.
        let status = unsafe { table().kernel.unwrap()(device, module, name, kernel, reply) };
        let parameters =
            [(size_of::<Grown>(), 1), SECOND_PARAMETER.get()].map(|(struct_size, kind)| {
                Grown(CoincideParameter { struct_size, kind, size: 4 }, [!0; 3])
            });
        let mut info = blank!(CoincideKernelInfo);
        (info.parameters, info.parameter_count) = (parameters.as_ptr().cast(), 2);
        info.max_group_size = 32;
        send!(reply.kernel(&info));
        status
    }
    let device = open(CoincidePlugin { kernel: Some(kernel), ..table() });
    let look_up = |second| {
        SECOND_PARAMETER.set(second);
        device.compile(&program("")).unwrap().kernel("k")
    };
    let uneven = problem(look_up((24, 4)).err(), "kernel");
    assert_eq!(uneven, "`parameters[1]` has another `struct_size` than the first");
    assert_eq!(problem(look_up((48, 9)).err(), "kernel"), "9 is no `CoincideParameterKind`");
    assert_eq!(format!("{:?}", look_up((48, 4)).unwrap().info().parameters), "[Buffer, Float(4)]");
}

#[test]
fn a_finding_that_cannot_be_read_still_fails() {
    extern "C" fn take(
        _: *mut CoincideDevice,
        _: *mut CoincideQueue,
        to: *mut CoincideReply,
    ) -> u32 {
        send!(to.finding(ptr::null()));
        OK
    }
    let queue = open(CoincidePlugin { take_findings: Some(take), ..table() }).queue().unwrap();
    let [Finding { message, is_note: false, .. }] = &queue.take_findings()[..] else { panic!() };
    assert_eq!(problem(Some(message), "take_findings"), "the `CoincideFinding` is null");
}

#[test]
fn an_event_of_another_device_never_reaches_the_plugin() {
    let [here, there] = [(); 2].map(|()| open(table()).queue().unwrap());
    let error = here.wait(&*there.record().unwrap()).unwrap_err();
    assert_eq!(error.to_string(), "the object belongs to another device");
}

#[test]
fn objects_are_released_before_what_they_came_from() {
    let mut watched = table();
    macro_rules! watch {
        ($($function:ident($($argument:ident: $type:ty),+);)+) => {$(
            unsafe extern "C" fn $function($($argument: *mut $type),+) {
                RELEASED.with_borrow_mut(|released| released.push(stringify!($function)));
                // SAFETY: the arguments are the host's own.
                unsafe { table().$function.unwrap()($($argument),+) }
            }
            watched.$function = Some($function);
        )+};
    }
    watch! {
        close(device: CoincideDevice);
        release_buffer(device: CoincideDevice, buffer: CoincideBuffer);
        release_queue(device: CoincideDevice, queue: CoincideQueue);
        release_event(device: CoincideDevice, event: CoincideEvent);
        release_module(device: CoincideDevice, module: CoincideModule);
        release_kernel(device: CoincideDevice, kernel: CoincideKernel);
    }
    let device: Device = open(watched);
    let (queue, module) = (device.queue().unwrap(), device.compile(&program("")).unwrap());
    let children =
        (queue.record().unwrap(), module.kernel("k").unwrap(), module.variable("gain").unwrap());
    drop((device, queue, module));
    assert_eq!(RELEASED.take(), [""; 0]);
    drop(children);
    assert_eq!(
        RELEASED.take().join(" "),
        "release_event release_queue release_kernel release_buffer release_module close"
    );
}
